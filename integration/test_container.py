"""The Dockerfile and the Compose file, without a container engine: their own commands run here, and the image is a chroot."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.loopback import HOST, NO_AWS_ACCOUNT, free_port, serving

CHECKOUT = Path(__file__).parent.parent
STEPS = re.findall(r"(?m)^([A-Z]+) (.*)", (CHECKOUT / "Dockerfile").read_text().replace("\\\n", ""))
LAST = dict(STEPS)

needs_root = pytest.mark.skipif(sys.platform != "linux" or os.geteuid() != 0, reason="chroot needs root on Linux")


def copy_context(to):
    """The files that .dockerignore lets through, of those that Git has."""
    rules = (CHECKOUT / ".dockerignore").read_text().splitlines()
    taken = [rule[1:] for rule in rules if rule.startswith("!")]
    left_out = [f":(exclude,glob){rule}{below}" for rule in rules if rule.startswith("**/") for below in ("", "/**")]
    for name in subprocess.check_output(["git", "ls-files", "--", *taken, *left_out], cwd=CHECKOUT, text=True).splitlines():
        (to / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(CHECKOUT / name, to / name)


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    context = tmp_path_factory.mktemp("context")
    copy_context(context)
    arguments = {"TARGETARCH": subprocess.check_output(["go", "env", "GOHOSTARCH"], text=True).strip(), "LAKEMERGE_VERSION": "v9"}
    for command in [re.sub(r"--mount=\S+", "", text) for word, text in STEPS if word == "RUN"]:
        subprocess.run(["sh", "-c", command], cwd=context, env=os.environ | arguments, umask=0o022, check=True)
    assert LAST["COPY"] == "--from=build /src/image /"
    return context / "image"


def run(image, *args, **env):
    user, group = map(int, LAST["USER"].split(":"))
    assert 0 not in (user, group)

    def enter():
        os.chroot(image)
        os.chdir(LAST["WORKDIR"])
        os.setgroups([])
        os.setgid(group)
        os.setuid(user)

    command = [*json.loads(LAST["ENTRYPOINT"]), *(args or json.loads(LAST["CMD"]))]
    done = subprocess.run(command, env=env | NO_AWS_ACCOUNT, preexec_fn=enter, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def services():
    """As Compose itself reads them."""
    prefix = Path(sys.prefix, "compose")
    if not (prefix / "bin/docker-compose").exists():
        if not shutil.which("micromamba"):
            pytest.skip("micromamba installs Compose")
        channel = ["--override-channels", "--channel", "conda-forge"]
        subprocess.run(["micromamba", "create", "--yes", "--quiet", "--prefix", prefix, *channel, "docker-compose"], check=True)
    config = subprocess.check_output([prefix / "bin/docker-compose", "config", "--format", "json"], cwd=CHECKOUT)
    return json.loads(config)["services"]


def test_the_builder_has_the_modules_go():
    go = re.search(r"(?m)^go (.*)", (CHECKOUT / "go.mod").read_text())[1]
    assert f" golang:{go} " in STEPS[0][1]


@needs_root
def test_the_image_has_what_a_load_needs(image):
    assert "lakemerge load" in run(image)
    assert json.loads(run(image, "version", "--json"))["version"] == "v9"
    assert "BEGIN CERTIFICATE" in (image / "etc/ssl/certs/ca-certificates.crt").read_text()
    # The quarantine's rows wait in the temporary folder.
    (image / "work/in.csv").write_text("id,at\n1,2026-07-01 12:00:00\nx,\n")
    run(image, "load", "t", "in.csv", "--timezone", "Europe/Paris", "--cast", "id=long", "--quarantine", "bad")
    assert run(image, "scan", "t", "--format", "csv") == "id,at\n1,2026-07-01T10:00:00Z\n"


@needs_root
def test_compose_runs_the_readmes_example(image, services, tmp_path):
    port, minio = free_port(), services["minio"]

    def on_loopback(words):
        return [re.sub(r"(minio)?:9000", f"{HOST}:{port}", word).replace("/9000", f"/{port}") for word in words]

    def is_healthy():
        return subprocess.run(on_loopback(minio["healthcheck"]["test"][1:]), capture_output=True, check=False).returncode == 0

    def run_service(name):
        service = services[name]
        assert f"\nlakemerge {' '.join(service['command'])}\n" in (CHECKOUT / "README.md").read_text()
        for volume in service.get("volumes", []):
            shutil.copytree(Path(volume["source"], "orders"), f"{image}{volume['target']}/orders")
        env = service["environment"]
        return run(image, *service["command"], **dict(zip(env, on_loopback(env.values()), strict=True)))

    env = minio["environment"] | {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
    with serving(on_loopback(minio["command"]), tmp_path / "log", is_healthy, cwd=tmp_path, env=env):
        assert "10 rows inserted" in run_service("load")
        assert len(re.findall(r"2026-01-\d\dT", run_service("scan"))) == 3
