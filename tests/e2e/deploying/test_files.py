"""Each file in deploy/ passes its own tool's checks, and names only what exists."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.e2e.deploying.balancer import (
    DEPLOY,
    HAPROXY,
    HTTP_PORT,
    NETWORK,
    Balancer,
    backend,
    fetch,
    make_certificate,
)
from tests.e2e.harness import BIN, EXTRA, ROOT, TIMEOUT
from tests.e2e.releases import publish

TOOLS = Path(sys.executable).parent
MANIFESTS = sorted(DEPLOY.glob("kubernetes/*.yaml"))


def check(*command, **options):
    """Return all that a command prints. It must succeed."""
    result = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout + result.stderr


def extra(name):
    program = EXTRA / name / "bin" / name
    if not program.exists():
        pytest.skip(f"{name} is not in build/extra; ./dev test needs micromamba")
    return program


def containers():
    """Return the containers of the Kubernetes manifests and of Compose, by name."""
    found = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]
    for path in MANIFESTS:
        for document in yaml.safe_load_all(path.read_text()):
            pod = document["spec"].get("template", document)["spec"]
            for container in pod.get("containers", []):
                found[f"pod/{container['name']}"] = {
                    "command": container.get("args"),
                    "environment": {v["name"]: v.get("value") for v in container["env"]},
                }
    return found


def check_haproxy(env):
    """Warnings count as errors."""
    check(HAPROXY, "-c", "-dW", "-f", DEPLOY / "haproxy.cfg", env=env)


@pytest.mark.parametrize("name", ["haproxy", "pod/haproxy"])
def test_haproxy_takes_the_settings_of_each_container(tmp_path, name):
    certificate, _ = make_certificate(tmp_path, "127.0.0.1")
    env = {**containers()[name]["environment"], "PROXY_CERT": certificate}
    check_haproxy(env)
    text = (DEPLOY / "haproxy.cfg").read_text()
    described = set(re.findall(r"PROXY_\w+", text.partition("\nglobal")[0]))
    assert env.keys() <= set(re.findall(r"PROXY_\w+", text)) == described | {"PROXY_SERVER_3"}


def test_haproxy_takes_the_least_settings(tmp_path):
    certificate, _ = make_certificate(tmp_path, "127.0.0.1")
    env = {"PROXY_CERT": certificate, "PROXY_SERVER_1": "127.0.0.1"}
    check_haproxy(env)


@pytest.mark.parametrize("name", ["server1", "server2", "pod/server"])
def test_a_server_is_healthy_with_the_flags_of_each_container(tmp_path, running, name):
    server = backend(tmp_path, 1)
    flags = containers()[name]["command"]
    server.flags = [re.sub(r"--http=.*", f"--http={NETWORK}.1:{HTTP_PORT}", f) for f in flags]
    server.flags = [flag for flag in server.flags if not flag.startswith("--listen=")]
    running(server)
    probes = re.findall(r"path: (/\w+z)", (DEPLOY / "kubernetes/server.yaml").read_text())
    assert {fetch(f"http://{NETWORK}.1:{HTTP_PORT}{path}") for path in probes} == {"ok\n"}


def test_every_flag_and_variable_exists():
    shipped = ["git", "ls-files", "--cached", "--others", "--exclude-standard", "deploy"]
    guides = [f"docs/guides/{name}.md" for name in ("server", "hosts", "postgresql")]
    files = [*check(*shipped, cwd=ROOT).split(), *guides]
    text = "\n".join((ROOT / file).read_text() for file in files)
    usage = check(BIN / "modcast-server", "--help")
    lines = re.findall(r"(?:modcast-server |FLAGS=|^CMD ).*", text, re.MULTILINE)
    flags = set(re.findall(r"--[a-z-]+", " ".join(lines)))
    assert "--tls-key" in flags
    assert flags <= set(re.findall(r"--[a-z-]+", usage))
    known = usage + (ROOT / "docs/reference/commands.md").read_text()
    assert set(re.findall(r"MODCAST_\w+", text)) <= set(re.findall(r"MODCAST_\w+", known))


def test_the_alerts_name_what_the_server_reports(tmp_path, running, host_of):
    certificate, key = make_certificate(tmp_path, f"{NETWORK}.1")
    server = running(backend(tmp_path, 1, "--tls-cert", certificate, "--tls-key", key))
    with Balancer(tmp_path, [server], PROXY_SERVER_CA=certificate) as balancer:
        host = host_of(balancer)
        publish(host, 1)
        secret = host.modcast("token", "create", "p", "--role", "audit", "--expires", "9d").stdout
        host.error("channels", env={"MODCAST_TOKEN": "wrong", "MODCAST_TOKEN_FILE": None})
        metrics = fetch(
            f"https://{balancer.host}:{HTTP_PORT}/metrics",
            balancer.tls("http/1.1"),
            Authorization=f"Bearer {secret.strip()}",
        )
    check("promtool", "check", "metrics", input=metrics)
    rules = (DEPLOY / "prometheus/alerts.yml").read_text()
    assert set(re.findall(r"modcast_\w+", rules)) <= set(re.findall(r"modcast_\w+", metrics))
    for label in ['method="Resolve"', 'code="UNAUTHENTICATED"']:
        assert label in rules and label in metrics


def test_the_alerts_fire_when_they_should():
    cases = Path(__file__).with_name("alerts_test.yml")
    rules = DEPLOY / "prometheus/alerts.yml"
    check("promtool", "check", "config", "--syntax-only", DEPLOY / "prometheus/prometheus.yml")
    check("promtool", "check", "rules", rules)
    check("promtool", "test", "rules", cases)
    tested = set(re.findall(r'alertname="(\w+)"', cases.read_text()))
    assert tested == set(re.findall(r"alert: (\w+)", rules.read_text()))


def test_the_dockerfile():
    assert check(TOOLS / "hadolint", DEPLOY / "Dockerfile") == ""


def test_compose_wants_a_password_and_puts_it_in_no_command():
    command = [extra("docker-compose"), "--env-file", "/dev/null", "config", "--format", "json"]
    unset = subprocess.run(command, cwd=DEPLOY, env={}, capture_output=True, text=True)
    assert unset.returncode != 0 and "put it in deploy/.env" in unset.stderr
    services = json.loads(check(*command, cwd=DEPLOY, env={"POSTGRES_PASSWORD": "s3cret"}))
    services = services["services"]
    proxy = services["haproxy"]["networks"]["servers"]["ipv4_address"]
    assert f"--trusted-proxy={proxy}/32" in services["server1"]["command"]
    for service in services.values():
        del service["environment"]
    assert "s3cret" not in json.dumps(services)


def test_the_manifests_fit_the_schemas_of_kubernetes():
    said = check(TOOLS / "kubernetes-validate", "--strict", *MANIFESTS)
    documents = sum(len(list(yaml.safe_load_all(path.read_text()))) for path in MANIFESTS)
    assert said.count("INFO") == len(said.splitlines()) == documents


def test_the_pods_are_given_the_shipped_haproxy_configuration():
    built = {d["kind"]: d for d in yaml.safe_load_all(check(extra("kustomize"), "build", DEPLOY))}
    assert built["ConfigMap"]["data"] == {"haproxy.cfg": (DEPLOY / "haproxy.cfg").read_text()}
    pod = built["StatefulSet"]["spec"]["template"]["spec"]
    assert pod["volumes"][0]["configMap"]["name"] == built["ConfigMap"]["metadata"]["name"]
    assert pod["containers"][0]["image"] == "registry.example.org/modcast"
