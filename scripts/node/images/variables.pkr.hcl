# `flockyard render` writes a value for each into image.auto.pkrvars.json. Override one with -var.

packer {
  required_plugins {
    amazon = {
      source  = "github.com/hashicorp/amazon"
      version = "~> 1.3"
    }
  }
}

variable "name" {
  description = "The image's name, before the time at which it was made."
  type        = string
}

variable "bundle" {
  description = "The workers' boot scripts, as a path from this folder."
  type        = string
}

variable "region" {
  type = string
}

variable "source_name" {
  description = "The name of the image to start from."
  type        = string
}

variable "source_owner" {
  type = string
}

variable "root_device" {
  type = string
}

variable "user" {
  description = "The account that Packer logs in to."
  type        = string
}

variable "instance_type" {
  type = string
}

variable "disk" {
  description = "GiB. No worker can have a smaller disk than its image."
  type        = number
}

variable "objects" {
  description = "BUCKET/KEY of each download. The build may read these, and nothing else."
  type        = list(string)
}

variable "subnet_id" {
  description = "A public subnet, if the account has no default VPC."
  type        = string
  default     = null
}

locals {
  image_name = "${var.name}-${formatdate("YYYYMMDD-hhmmss", timestamp())}"
  bundle     = "${path.root}/${var.bundle}"
  arns       = [for object in var.objects : "arn:*:s3:::${object}"]
}
