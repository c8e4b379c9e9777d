# Prints FILE:LINE: FAULT for what PowerShell 5.1 would refuse or misread in a folder's scripts.
param([string] $Folder)
$ErrorActionPreference = 'Stop'

$newTokens = 'QuestionQuestion', 'QuestionQuestionEquals', 'QuestionDot', 'QuestionLBracket',
'QuestionMark', 'AndAnd', 'OrOr', 'Clean'
$newVariables = 'IsWindows', 'IsLinux', 'IsMacOS', 'IsCoreCLR', 'PSStyle'
$newCommands = 'Join-String', 'Test-Json', 'Get-Error', 'Get-Uptime', 'Remove-Service', 'Remove-Alias'
$newParameters = 'AsByteStream', 'AsHashtable', 'AsArray', 'AsUTC', 'Parallel', 'NoEnumerate',
'AdditionalChildPath', 'SkipCertificateCheck', 'SkipHeaderValidation', 'SkipHttpErrorCheck',
'MaximumRetryCount', 'NoProxy', 'LeafBase', 'Stable', 'ProgressAction', 'TcpPort'

function Get-TokenFault($Token) {
    if ("$($Token.Kind)" -in $newTokens) { "$($Token.Text) needs PowerShell 7" }
    if ($Token.Kind -eq 'Number' -and $Token.Text -match '^0b|^\d+(u|ul|y|uy|s|us|n)$') {
        "$($Token.Text) needs PowerShell 7"
    }
    if ("$($Token.Kind)" -match 'StringExpandable' -and $Token.Text -creplace '``' -cmatch '`(e|u\{)') {
        'this escape needs PowerShell 7'
    }
    if ($Token -is [Management.Automation.Language.StringExpandableToken]) {
        $Token.NestedTokens | Where-Object { $_ } | ForEach-Object { Get-TokenFault $_ }
    }
}

function Get-CommandFault($Command) {
    $name = $Command.GetCommandName()
    $words = @($Command.CommandElements | ForEach-Object { $_.Extent.Text })
    if ($name -in $newCommands) { "$name needs PowerShell 7" }
    if ($name -match '^\w+-\w+$') {
        $words | Where-Object { $_ -match '^-(\w+)' -and $Matches[1] -in $newParameters } |
            ForEach-Object { "$_ needs PowerShell 7" }
    }
    if ($name -eq 'Join-Path' -and @($words -notmatch '^-').Count -gt 3) { '5.1 joins only two parts' }
    if ($name -in 'Invoke-WebRequest', 'iwr' -and '-UseBasicParsing' -notin $words) {
        'without -UseBasicParsing, 5.1 asks a question'
    }
    if ($name -in 'Out-File', 'Set-Content', 'Add-Content' -and "$words" -notmatch '-Encoding ascii') {
        'without -Encoding Ascii, 5.1 writes ANSI, UTF-16 or a BOM'
    }
}

function Get-NodeFault($Node) {
    switch ($Node.GetType().Name) {
        CommandAst { Get-CommandFault $Node }
        VariableExpressionAst {
            if ($Node.VariablePath.UserPath -in $newVariables) { "$Node needs PowerShell 7" }
        }
        FileRedirectionAst { if ("$($Node.Location)" -ne '$null') { 'in 5.1, > writes UTF-16' } }
        PipelineAst {
            if ($Node.Background) { 'a final & needs PowerShell 7' }
            if ($Node.Extent.Text -match '(?<!`\r?)\n\s*\|') { 'a leading | needs PowerShell 7' }
        }
    }
}

foreach ($file in Get-ChildItem -Recurse -File $Folder) {
    $tokens = $errors = $null
    $tree = [Management.Automation.Language.Parser]::ParseFile($file.FullName, [ref] $tokens, [ref] $errors)
    $report = { param($Part, $Fault) "$($file.Name):$($Part.Extent.StartLineNumber): $Fault" }
    foreach ($problem in $errors) { & $report $problem $problem.Message }
    foreach ($token in $tokens) { Get-TokenFault $token | ForEach-Object { & $report $token $_ } }
    foreach ($node in $tree.FindAll({ $true }, $true)) {
        Get-NodeFault $node | ForEach-Object { & $report $node $_ }
    }
}
