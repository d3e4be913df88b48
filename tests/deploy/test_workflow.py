import subprocess


def test_actionlint_accepts_the_workflow(program, pytestconfig):
    workflow = pytestconfig.rootpath / ".github/workflows/ci.yml"
    done = subprocess.run([program("actionlint"), workflow], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
