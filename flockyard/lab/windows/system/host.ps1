# Runs a script as `powershell.exe -File` would, with /c as the drive C:.
$null = New-PSDrive -Name C -PSProvider FileSystem -Root /c -Scope Global
# As in 5.1: quotes inside a program's argument are lost, and any header's value is sent.
$global:PSNativeCommandArgumentPassing = 'Legacy'
$global:PSDefaultParameterValues['Invoke-WebRequest:SkipHeaderValidation'] = $true

# Every shadow that changes the machine leaves a line of JSON in this file.
function Write-Call([string] $Command, $Arguments) {
    $line = ConvertTo-Json -Compress -Depth 5 @{ command = $Command; arguments = $Arguments }
    [IO.File]::AppendAllText('/c/Windows/Temp/calls.jsonl', "$line`n")
}

foreach ($shadow in [IO.Directory]::GetFiles('/opt/windows/shadows')) { . $shadow }

$HostedScript, $HostedArguments = $args
$HostedArguments = @($HostedArguments | Where-Object { $null -ne $_ })
try {
    & (Convert-Path -LiteralPath $HostedScript) @HostedArguments
    if (-not $?) { exit $LASTEXITCODE }
} catch {
    [Console]::Error.WriteLine("$_`n$($_.ScriptStackTrace)")
    exit 1
}
