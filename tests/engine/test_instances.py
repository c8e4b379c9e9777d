import gzip
from ipaddress import ip_address, ip_network

import pytest
from botocore.exceptions import ClientError

from flockyard.lab.aws.world import LINUX_IMAGE, PUBLIC_ADDRESSES

pytestmark = pytest.mark.slow


def test_an_instance_is_what_its_template_says(account):
    account.role(name="worker")
    iam = account.client("iam")
    iam.create_instance_profile(InstanceProfileName="profile")
    iam.add_role_to_instance_profile(InstanceProfileName="profile", RoleName="worker")
    user_data = gzip.compress(b"#!/bin/sh")
    account.group(
        user_data=user_data,
        template={"IamInstanceProfile": {"Name": "profile"}},
        Tags=[{"Key": "pool", "Value": "test", "PropagateAtLaunch": True}],
        DesiredCapacity=1,
    )
    [instance] = account.cloud.world().instances
    assert (instance.type, instance.image, instance.role) == ("c7i.large", LINUX_IMAGE, "worker")
    assert (instance.user_data, instance.group) == (user_data, "workers")
    assert instance.tags["pool"] == "test"
    assert instance.public_address is None


def test_instances_that_ask_get_public_addresses_of_their_own(account):
    interface = {"DeviceIndex": 0, "AssociatePublicIpAddress": True}
    account.group(template={"NetworkInterfaces": [interface]}, DesiredCapacity=4)
    instances = account.cloud.world().instances
    public = {ip_address(instance.public_address) for instance in instances}
    assert len(public) == len({instance.private_address for instance in instances}) == 4
    assert public <= set(ip_network(PUBLIC_ADDRESSES))


def test_a_lasting_interface_and_its_address_pass_to_the_replacement(account):
    ec2 = account.client("ec2")
    interface = ec2.create_network_interface(SubnetId=account.subnet())["NetworkInterface"]
    lasting = {"NetworkInterfaceId": interface["NetworkInterfaceId"]}
    address = ec2.allocate_address(Domain="vpc")
    ec2.associate_address(AllocationId=address["AllocationId"], **lasting)
    account.group(
        template={"NetworkInterfaces": [{"DeviceIndex": 0, **lasting}]},
        AvailabilityZones=[interface["AvailabilityZone"]],
        DesiredCapacity=2,
    )
    [old] = account.running()  # the second finds the interface in use
    account.cloud.power_off(old)
    account.cloud.tick()
    [new] = account.cloud.world().instances
    assert new.id != old
    assert (new.private_address, new.public_address) == ("10.0.0.4", address["PublicIp"])


def test_user_data_ends_at_16384_bytes(account):
    account.group(user_data=b"x" * 16_384)
    with pytest.raises(ClientError, match="limited to 16384"):
        account.group("others", user_data=b"x" * 16_385)


@pytest.mark.parametrize("mistake", [{"InstanceType": "c7i.huge"}, {"ImageId": "ami-12345678"}])
def test_a_group_whose_template_could_never_launch_is_refused(account, mistake):
    with pytest.raises(ClientError, match="does not exist"):
        account.group(template=mistake)
