# The machine that is baked. image.pkr.hcl adds how Packer logs in to it.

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
}
