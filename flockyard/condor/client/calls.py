"""The calls into HTCondor's bindings. They run in a child process, which holds one token."""

import os
import re
import time
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from flockyard.agent.messages import ORDER, REPORT, Order, expiry_of, packed
from flockyard.condor.ad import Ad
from flockyard.condor.bindings import classad2, htcondor2
from flockyard.condor.classads import machine_ads
from flockyard.condor.classads.ads import ClassAd, number
from flockyard.condor.classads.machine_ads import amount, text_of, value_of
from flockyard.condor.client import condition, runs, slot_ads
from flockyard.condor.client.interface import (
    DRAIN_REASON,
    Published,
    PublishedAds,
    Slot,
    Stops,
    Usage,
)
from flockyard.condor.client.slot_ads import Claim, Held, Reading, Sign
from flockyard.providers.sites.provider import SiteMessage
from flockyard.spec import names
from flockyard.spec.settings import MOST_MACHINES

_NODE = re.compile(r"[\w.:/@+-]{1,256}", re.ASCII)
# A job may shorten its own retirement time, and then a graceful drain would end it.
_CAN_RETIRE = 'Activity == "Idle" || RetirementTimeRemaining > 7 * 86400'


@dataclass(frozen=True)
class Target:
    pool: str
    collector: str
    inside_vpc: bool


class Calls:
    def __init__(self, target: Target, tokens: Path) -> None:
        self._domain = names.domain(target.pool)
        _configure(tokens, self._domain if target.inside_vpc else "")
        self._collector = htcondor2.Collector(target.collector)
        self._expires = expiry_of((tokens / "token").read_text())
        self._ahead = 0.0  # The collector's clock less ours.
        self._digests: dict[str, int] = {}

    def published_ads(self) -> PublishedAds:
        ours = f'MyType == "FlockyardAutoscaler" && Name == "{self._domain}"'
        for ad in self._collector.query(htcondor2.AdType.Master, ours):
            if text_of(ad, "AuthenticatedIdentity") == f"autoscaler@{self._domain}":
                ahead = amount(ad, "LastHeardFrom") - amount(ad, "Heartbeat")
                self._ahead = ahead if abs(ahead) > 5 else 0
        demand = f'MyType == "FlockyardDemand" && Domain == "{self._domain}"'
        found = self._collector.query(htcondor2.AdType.Schedd, demand)
        published = [self._published(ad) for ad in found]
        return PublishedAds(self._started(), published, self._expires, self._accountant())

    def signs(self, since: float) -> tuple[dict[str, Sign], set[str]]:
        # The collector's clock may have been set back.
        heard = f"(LastHeardFrom >= {since:.0f} || time() < {since:.0f})"
        quiet = f"PartitionableSlot && !{heard} && FlockyardNode =!= undefined"
        # In this order, one that is heard from in between is in both answers.
        others = self._collector.query(htcondor2.AdType.Startd, quiet, ["FlockyardNode"])
        found = self._latest(self._query(f"PartitionableSlot && {heard}", [*slot_ads.SIGNS]))
        last = self._digests if since and len(self._digests) < 2 * MOST_MACHINES else {}
        signs = {node: slot_ads.sign(ad, self._ahead, last.get(node)) for node, ad in found.items()}
        self._digests = last | {node: each.digest for node, each in signs.items()}
        return signs, {text_of(ad, "FlockyardNode") for ad in others}

    def claims(
        self, nodes: Collection[str], resources: Collection[str], lately: tuple[float, float] | None
    ) -> dict[str, dict[str, Claim]]:
        which = _among(nodes)
        if lately:
            since, seconds = lately
            changed = f"MyCurrentTime - EnteredCurrentActivity <= {seconds:.0f}"
            which += f" || (LastHeardFrom >= {since:.0f} && {changed})"
        projection = [*slot_ads.CLAIM, *runs.RUNNING_ATTRIBUTES, *resources]
        projection += (f"Available{name}" for name in resources)
        found = defaultdict[str, dict[str, Claim]](dict)
        for node, ad in self._query(f"DynamicSlot && ({which})", projection):
            found[node][text_of(ad, "Name")] = slot_ads.claim(ad, resources)
        return dict(found)

    def readings(
        self, held: Mapping[str, Held], attributes: Collection[str], as_of: float
    ) -> dict[str, Reading]:
        wanted = {name.lower() for name in attributes}
        leave_out = [name for name in slot_ads.BOOKS if name.lower() not in wanted]
        found = self._query(f"PartitionableSlot && {_among(held)}", projection_for(attributes))
        return {
            node: slot_ads.reading(ad, held[node], as_of, self._ahead, leave_out)
            for node, ad in self._latest(found).items()
            if node in held
        }

    def empty_machine(self, node: str, predicted: Ad) -> Ad:
        found = self._query(f"PartitionableSlot && {_is(node)}", [])
        return machine_ads.emptied(self._latest(found)[node], predicted)

    def heard_at(self, nodes: Collection[str]) -> dict[str, float]:
        found = self._latest(self._query(_among(nodes), ["LastHeardFrom"]))
        return {node: self._heard_at(ad) for node, ad in found.items()}

    def heartbeat(
        self,
        job_attributes: Collection[str],
        closed: Collection[str],
        cordoned: Collection[str] | None,
        lost: Collection[str],
        stops: Stops,
        told: Mapping[str, str],
    ) -> None:
        ad = classad2.ClassAd({**told, "MyType": "FlockyardAutoscaler", "Name": self._domain})
        ad.update(Heartbeat=round(time.time(), 3), JobAttributes=",".join(sorted(job_attributes)))
        ad["ClosedGroups"] = f",{','.join(closed)},"
        ad["LostNodes"] = f",{','.join(lost)},"
        ad["StoppedByOrder"] = f",{','.join(stops.by_order)},"
        ad["StoppedByBudget"] = f",{','.join(stops.by_budget)},"
        if stops.at is not None:
            ad["StopAt"] = int(stops.at)
        ad["BilledGroups"] = ",".join(stops.billed_groups)
        ad.update(OverCap=stops.refused.expression, PastOverrun=stops.stopped.expression)
        if cordoned is not None:
            ad["Cordoned"] = f",{','.join(cordoned)},"
        self._collector.advertise([ad], "UPDATE_MASTER_AD")

    def site_messages(self) -> list[SiteMessage]:
        found = self._collector.query(
            htcondor2.AdType.Master, f'MyType == "{ORDER}" || MyType == "{REPORT}"'
        )
        return [
            SiteMessage(text_of(ad, "MyType"), sender, self._heard_at(ad), text_of(ad, "Message"))
            for ad in found
            for sender, _, domain in [text_of(ad, "AuthenticatedIdentity").partition("@")]
            if domain == self._domain
        ]

    def send(self, order: Order) -> None:
        ad = classad2.ClassAd({"MyType": ORDER, "Site": order.site, "Message": packed(order)})
        ad["Name"] = f"{order.group}.{order.site}.{self._domain}"
        self._collector.advertise([ad], "UPDATE_MASTER_AD")

    def canaries(self, run: str, order: str) -> str:
        """Posts a smoke test's order, and gives the last report on it, if any."""
        ad = {"MyType": "FlockyardSmoke", "Name": f"smoke/{run}", "Message": order}
        self._collector.advertise([classad2.ClassAd(ad)], "UPDATE_MASTER_AD")
        sender = f'AuthenticatedIdentity == "{names.SMOKE_ACCOUNT}@{self._domain}"'
        found = self._collector.query(htcondor2.AdType.Schedd, f'Name == "smoke/{run}" && {sender}')
        return text_of(found[0], "Message") if found else ""

    def pilots(self, site: str) -> dict[str, float]:
        found = self._query(f'PartitionableSlot && FlockyardSite == "{site}"', ["LastHeardFrom"])
        return {node: self._heard_at(ad) for node, ad in found}

    def drain(self, slot: Slot) -> bool:
        # The startd tests every slot, and starts the drain in the same breath.
        harmless = _CAN_RETIRE if slot.jobs else 'State == "Unclaimed" || State == "Owner"'
        htcondor2.Startd(classad2.ClassAd({"MyAddress": slot.address})).drainJobs(
            htcondor2.DrainType.Graceful,
            htcondor2.CompletionType.Nothing,
            check_expr=f"{_is(slot.node)} && ({harmless})",
            start_expr="false",
            reason=DRAIN_REASON,
        )
        return True

    def is_drained(self, slot: Slot) -> bool:
        startd = htcondor2.Collector(slot.address)
        found = startd.query(htcondor2.AdType.Startd, None, [*slot_ads.BOOKS])
        return bool(found) and all(
            text_of(ad, "FlockyardNode") == slot.node
            and text_of(ad, "State") == "Drained"
            and text_of(ad, "DrainReason") == DRAIN_REASON
            and (slot.cordon or not condition.said(ad, "FlockyardCordon"))
            and number(value_of(ad, "NumDynamicSlots")) == 0
            for ad in found
        )

    def _query(self, constraint: str, projection: list[str]) -> list[tuple[str, ClassAd]]:
        """Each ad with its node. The collector adds whatever the projection refers to."""
        found = self._collector.query(
            htcondor2.AdType.Startd,
            f"({constraint}) && FlockyardNode =!= undefined",
            projection and [*projection, "FlockyardNode", "AuthenticatedIdentity"],
        )
        return [
            (node, ad)
            for ad in found
            for node in [text_of(ad, "FlockyardNode")]
            if text_of(ad, "AuthenticatedIdentity") == f"{names.identity_of(node)}@{self._domain}"
        ]

    def _latest(self, found: list[tuple[str, ClassAd]]) -> dict[str, ClassAd]:
        """A restarted worker may have left an old ad behind."""
        latest: dict[str, ClassAd] = {}
        for node, ad in found:
            if node not in latest or self._heard_at(ad) >= self._heard_at(latest[node]):
                latest[node] = ad
        return latest

    def _started(self) -> float | None:
        clocks = ["StatsLastUpdateTime", "StatsLifetime"]
        found = self._collector.query(htcondor2.AdType.Collector, "StatsLifetime >= 0", clocks)
        starts = (amount(ad, clocks[0]) - amount(ad, clocks[1]) - self._ahead for ad in found)
        return max(starts, default=None)

    def _accountant(self) -> dict[str, Usage]:
        users = 'MyType == "Accounting" && IsAccountingGroup =!= true && Priority > 0'
        wanted = ["Name", "Priority", "PriorityFactor", "WeightedResourcesUsed"]
        return {
            text_of(ad, "Name").lower(): Usage(
                amount(ad, "Priority") / factor, factor, min(amount(ad, wanted[-1]), 1e9)
            )
            for ad in self._collector.query(htcondor2.AdType.Accounting, users, wanted)
            if (factor := amount(ad, "PriorityFactor"))
        }

    def _published(self, ad: ClassAd) -> Published:
        return Published(
            identity=text_of(ad, "AuthenticatedIdentity"),
            heard_at=self._heard_at(ad),
            schedd=text_of(ad, "Schedd"),
            version=number(value_of(ad, "DigestVersion")),
            digest=text_of(ad, "Digest"),
            kit=text_of(ad, "KitVersion"),
            asked=text_of(ad, "Asked"),
            time=amount(ad, "Time"),
            took=amount(ad, "Took"),
            pause=amount(ad, "Pause"),
            token_expires=expiry_of(text_of(ad, "Claims")),
            free_slots=text_of(ad, "FreeSlots"),
            shared_files=shared if type(shared := value_of(ad, "SharedFiles")) is bool else None,
            relays=relays if type(relays := value_of(ad, "Relays")) is bool else None,
        )

    def _heard_at(self, ad: ClassAd) -> float:
        return amount(ad, "LastHeardFrom") - self._ahead


def projection_for(attributes: Collection[str]) -> list[str]:
    """What is read of a machine whose ad jobs are matched against."""
    totals = [f"TotalSlot{name}" for name in attributes]
    return [*slot_ads.BOOKS, *slot_ads.ALWAYS, *attributes, *totals]


def _configure(tokens: Path, private_network: str) -> None:
    knobs = {
        "SEC_TOKEN_DIRECTORY": str(tokens),
        "SEC_TOKEN_SYSTEM_DIRECTORY": str(tokens),
        "SEC_CLIENT_AUTHENTICATION_METHODS": "IDTOKENS",
        "SEC_CLIENT_AUTHENTICATION": "REQUIRED",
        "SEC_CLIENT_ENCRYPTION": "REQUIRED",
        "SEC_CLIENT_INTEGRITY": "REQUIRED",
        "PRIVATE_NETWORK_NAME": private_network,
        # A Lambda's own IPv4 address is link-local. Beside one of IPv6, HTCondor would ignore it.
        "ENABLE_IPV4": "true" if private_network else "",
    }
    for name in [name for name in os.environ if name.upper().startswith("_CONDOR_")]:
        del os.environ[name]
    os.environ.update({f"_CONDOR_{name}": value for name, value in knobs.items() if value})
    htcondor2.reload_config()


def _is(node: str) -> str:
    return f"FlockyardNode == {classad2.quote(node)}"


def _among(nodes: Collection[str]) -> str:
    """The collector looks a name up in a record at once, where it would go through a list."""
    entries = ";".join(f"'{node}'=true" for node in nodes if _NODE.fullmatch(node))
    return f"[{entries}][FlockyardNode] =?= true"
