# Bakes an image for Linux workers: packer init . && packer build .

build {
  source "amazon-ebs.worker" {
    ssh_username              = var.user
    ssh_clear_authorized_keys = true
  }

  provisioner "shell" {
    inline = ["mkdir /tmp/flockyard"]
  }

  provisioner "file" {
    sources     = ["${local.bundle}/", "${path.root}/aws.py", "${path.root}/bake.sh"]
    destination = "/tmp/flockyard/"
  }

  provisioner "shell" {
    inline = ["sudo sh /tmp/flockyard/bake.sh ${var.region}"]
  }
}
