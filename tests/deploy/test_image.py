import re
import sys

from tests.support.command import run


def test_the_build_compiles_every_kernel(pytestconfig):
    root = pytestconfig.rootpath
    source = "".join(path.read_text() for path in root.glob("streamnb/**/*.py"))
    kernels = set(re.findall(r"^@(?:row_|upkeep_)?kernel\ndef (\w+)", source, re.MULTILINE))
    script = [sys.executable, "-m", "streamnb.cli.warm_up"]
    # Numba then names each file of its cache that it loads or saves.
    printed = run(program=script, environment={"NUMBA_DEBUG_CACHE": "1"}).stdout
    assert set(re.findall(r"\.(\w+)-\d+\.py\d+\.\d+\.nbc", printed)) == kernels
