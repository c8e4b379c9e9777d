import subprocess
import sys

import pytest

WITHOUT_HTCONDOR = (
    "import sys; sys.modules.update(classad2=None, htcondor2=None); "
    "from flockyard.cli.main import main; main()"
)


@pytest.fixture
def without_htcondor():
    """Runs the command line as on Windows or macOS, where the wheel cannot be installed."""

    def run(*arguments, **options):
        command = [sys.executable, "-c", WITHOUT_HTCONDOR, *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    return run
