# The build's user data: lets Packer in, over TLS. seal.ps1 undoes all of it.
$ErrorActionPreference = 'Stop'
$certificate = New-SelfSignedCertificate -DnsName flockyard-packer `
    -CertStoreLocation Cert:\LocalMachine\My
New-Item -Force -Path WSMan:\localhost\Listener -Transport HTTPS -Address * `
    -CertificateThumbPrint $certificate.Thumbprint
New-NetFirewallRule -Name flockyard-packer -DisplayName flockyard-packer `
    -Direction Inbound -Action Allow -Protocol TCP -LocalPort 5986
