# Bakes an image for Windows workers: packer init . && packer build .

locals {
  folder = "C:/ProgramData/Flockyard"
  bake   = "& ${local.folder}/bake.ps1 -Region ${var.region}; exit $LASTEXITCODE"
}

build {
  source "amazon-ebs.worker" {
    user_data      = "<powershell>\n${file("${path.root}/winrm.ps1")}</powershell>"
    communicator   = "winrm"
    winrm_username = var.user
    winrm_use_ssl  = true
    winrm_use_ntlm = true
    # The machine signs its own certificate.
    winrm_insecure = true

    # Sysprep shuts the machine down. A Windows image takes longer than Packer waits by default.
    disable_stop_instance = true
    aws_polling {
      delay_seconds = 15
      max_attempts  = 240
    }
  }

  provisioner "file" {
    sources     = ["${local.bundle}/", "${path.root}/bake.ps1", "${path.root}/seal.ps1"]
    destination = "${local.folder}/"
  }

  # One set-up script may ask for a restart. The second run goes on from there.
  provisioner "powershell" {
    inline           = [local.bake]
    valid_exit_codes = [0, 3010]
  }

  provisioner "windows-restart" {
    restart_timeout = "20m"
  }

  provisioner "powershell" {
    inline = [local.bake]
  }

  provisioner "powershell" {
    inline     = ["& ${local.folder}/seal.ps1 -Later"]
    skip_clean = true
  }
}
