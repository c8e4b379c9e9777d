# The few AWS calls that a machine makes, so that an image needs no AWS tools. The file is part of
# the user data.

# Content is bytes or text, as 5.1 guesses from the type. The stream is always what was sent.
function Get-Text($Response) { [Text.Encoding]::UTF8.GetString($Response.RawContentStream.ToArray()) }

function Get-Metadata([string] $Path) {
    $service = 'http://169.254.169.254/latest'
    $token = Get-Text (Invoke-WebRequest -UseBasicParsing -TimeoutSec 10 -Method PUT `
            -Uri "$service/api/token" -Headers @{ 'X-aws-ec2-metadata-token-ttl-seconds' = '60' })
    Get-Text (Invoke-WebRequest -UseBasicParsing -TimeoutSec 10 `
            -Uri "$service/meta-data/$Path" -Headers @{ 'X-aws-ec2-metadata-token' = $token })
}

function Get-Bytes([string] $Text) { , [Text.Encoding]::UTF8.GetBytes($Text) }

function Get-Hex([byte[]] $Bytes) { [BitConverter]::ToString($Bytes).Replace('-', '').ToLower() }

# Sends a request under the instance's role, signed by Signature Version 4. Path is URL-encoded.
function Invoke-Aws([string] $Service, [string] $Path, $Request, $Headers = @{}) {
    $roles = 'iam/security-credentials/'
    $role = Get-Metadata ($roles + (Get-Metadata $roles).Trim()) | ConvertFrom-Json
    $now = [DateTime]::UtcNow.ToString('s').Replace('-', '').Replace(':', '') + 'Z'
    $sha256 = [Security.Cryptography.SHA256]::Create()
    [byte[]] $body = @()
    if ($Request.ContainsKey('Body')) { $body = $Request.Body }
    $digest = Get-Hex $sha256.ComputeHash($body)
    $Headers += @{
        'x-amz-content-sha256' = $digest; 'x-amz-date' = $now; 'x-amz-security-token' = $role.Token
    }
    # 5.1 sets these two itself, and refuses them among the headers.
    $signed = $Headers + @{ host = "$Service.$($Machine.REGION).amazonaws.com" }
    if ($Request['ContentType']) { $signed['content-type'] = $Request.ContentType }
    $names = @($signed.Keys | Sort-Object)
    $lines = @($Request.Method, $Path, '') + @($names | ForEach-Object { "${_}:$($signed[$_])" })
    $canonical = ($lines + '' + ($names -join ';') + $digest) -join "`n"
    $scope = "$($now.Substring(0, 8))/$($Machine.REGION)/$Service/aws4_request"
    $text = "AWS4-HMAC-SHA256`n$now`n$scope`n$(Get-Hex $sha256.ComputeHash((Get-Bytes $canonical)))"
    $key = Get-Bytes "AWS4$($role.SecretAccessKey)"
    foreach ($part in $scope.Split('/') + $text) {
        $key = [Security.Cryptography.HMACSHA256]::new($key).ComputeHash((Get-Bytes $part))
    }
    $Headers.Authorization = "AWS4-HMAC-SHA256 Credential=$($role.AccessKeyId)/$scope, " +
    "SignedHeaders=$($names -join ';'), Signature=$(Get-Hex $key)"
    $uri = "https://$($signed.host)$Path"
    try {
        Invoke-WebRequest -UseBasicParsing -TimeoutSec 60 -Uri $uri -Headers $Headers @Request
    } catch {
        throw "${uri}: $_"
    }
}

# Object is BUCKET/KEY, URL-encoded.
function Save-Object([string] $Object, [string] $File) {
    Invoke-Aws s3 "/$Object" @{ Method = 'GET'; OutFile = $File }
}

function Send-Object([string] $Object, [string] $Text) {
    $request = @{ Method = 'PUT'; ContentType = 'text/plain'; Body = Get-Bytes $Text }
    $null = Invoke-Aws s3 "/$Object" $request
}

function Read-Secret([string] $Name) {
    $body = Get-Bytes (ConvertTo-Json @{ SecretId = $Name })
    $request = @{ Method = 'POST'; ContentType = 'application/x-amz-json-1.1'; Body = $body }
    $target = @{ 'x-amz-target' = 'secretsmanager.GetSecretValue' }
    (Get-Text (Invoke-Aws secretsmanager / $request $target) | ConvertFrom-Json).SecretString
}
