"""The compose file's own commands and environment, run as plain processes on loopback."""

import re
import shlex
import subprocess
import sys
from contextlib import ExitStack
from json import loads

import httpx
import yaml

from tests.servers import PostgresServer, Processes, RedisServer, skipping_if_missing
from tests.support import ROOT
from workers.backend import connect_redis

SECRETS = {"POSTGRES_PASSWORD": "p@ss/w:rd#%41?$x é", "RAINFRONT_API_KEY": "k3y+/="}
COMPOSE = (ROOT / "docker-compose.yml").read_text()
SERVICES = yaml.safe_load(COMPOSE)["services"]
DOCKERFILE = (ROOT / "Dockerfile").read_text().replace("\\\n", " ")


def instruction(name):
    """The rest of the first such line of the Dockerfile."""
    return re.search(rf"^{name} (.*)", DOCKERFILE, re.MULTILINE)[1]


def localised(text, replacements):
    text = re.sub(r"\$\{(\w+):\?[^}]*}", lambda variable: SECRETS[variable[1]], text)
    text = re.sub(r"\$\{\w+:-([^}]*)}", r"\1", text)
    for old, new in replacements.items():
        text = text.replace(old, str(new))
    return text


def environment(service, replacements):
    """With each mounted file at its place in the checkout."""
    mounts = (volume.split(":") for volume in service["volumes"])
    replacements = replacements | {inside: ROOT / outside for outside, inside, *_ in mounts}
    variables = service["environment"].items()
    return {name: localised(value, replacements) for name, value in variables}


def test_only_the_api_is_published_and_no_secret_has_a_default():
    assert [name for name, service in SERVICES.items() if "ports" in service] == ["api"]
    for secret in SECRETS:
        assert set(re.findall(rf"\$\{{{secret}(..)", COMPOSE)) == {":?"}
    targets = {service["build"]["target"] for service in SERVICES.values() if "build" in service}
    assert targets <= set(re.findall(r"^FROM \S+ AS (\w+)", DOCKERFILE, re.MULTILINE))


def test_the_demo_profile_gives_nowcasts(tmp_path):
    account = environment(SERVICES["postgres"] | {"volumes": []}, {})
    with skipping_if_missing():
        postgres = PostgresServer(account["POSTGRES_USER"], account["POSTGRES_PASSWORD"])
        redis = RedisServer(*SERVICES["redis"]["command"][1:])
    with ExitStack() as stack:
        stack.enter_context(postgres).create_database(account["POSTGRES_DB"])
        client = stack.enter_context(connect_redis(stack.enter_context(redis).url))
        kept = {"appendonly": "yes", "maxmemory-policy": "noeviction"}
        assert client.config_get(*kept) == kept
        running = stack.enter_context(Processes(tmp_path, SECRETS["RAINFRONT_API_KEY"]))
        ports = {"postgres:5432": postgres.port, "redis:6379": redis.port, "api:8000": running.port}
        addresses = {name: f"127.0.0.1:{port}" for name, port in ports.items()}
        image = dict(pair.split("=") for pair in shlex.split(instruction("ENV")))
        del image["PATH"]
        image |= {"RAINFRONT_PORT": str(running.port), "RAINFRONT_DATA_DIR": str(tmp_path)}

        def launch(name):
            arguments = [localised(word, addresses) for word in SERVICES[name]["command"]]
            variables = image | environment(SERVICES[name], addresses)
            return running.launch(name, *arguments, **variables)

        def health_check():
            _python, *arguments = loads(instruction("HEALTHCHECK").partition("CMD")[2])
            return subprocess.run([sys.executable, *arguments], env=image, capture_output=True)

        assert launch("migrate").wait(120) == 0, running.log("migrate")
        assert health_check().returncode == 1
        for name, service in SERVICES.items():
            if "build" in service and "profiles" not in service and name != "migrate":
                launch(name)
        running.wait_for_reply("/readyz", lambda ready: ready["status"] == "ok")
        assert health_check().returncode == 0
        launch("demo")
        latest = running.wait_for_reply("/v1/domains/demo/nowcasts/latest")
        assert latest["synthetic"]
        keyless = httpx.get(running.url + latest["links"]["self"], trust_env=False)
        assert keyless.status_code == 401
