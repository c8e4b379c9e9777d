# Bakes an image for Windows workers: packer init . && packer build .

source "amazon-ebs" "worker" {
  ami_name      = local.image_name
  region        = var.region
  instance_type = var.instance_type
  subnet_id     = var.subnet_id

  associate_public_ip_address               = true
  temporary_security_group_source_public_ip = true

  source_ami_filter {
    filters            = { name = var.source_name }
    owners             = [var.source_owner]
    most_recent        = true
    include_deprecated = true
  }

  launch_block_device_mappings {
    device_name           = var.root_device
    volume_size           = var.disk
    volume_type           = "gp3"
    encrypted             = true
    delete_on_termination = true
  }

  metadata_options {
    http_endpoint = "enabled"
    http_tokens   = "required"
  }

  dynamic "temporary_iam_instance_profile_policy_document" {
    for_each = length(local.arns) > 0 ? [1] : []
    content {
      Version = "2012-10-17"
      Statement {
        Effect   = "Allow"
        Action   = ["s3:GetObject"]
        Resource = local.arns
      }
    }
  }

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

locals {
  folder = "C:/ProgramData/Flockyard"
  bake   = "& ${local.folder}/bake.ps1 -Region ${var.region}; exit $LASTEXITCODE"
}

build {
  sources = ["source.amazon-ebs.worker"]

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
