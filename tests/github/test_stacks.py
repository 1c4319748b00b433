"""Repositories as people really have them, each from red to its outcome through the action."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
import zipfile
from pathlib import Path

import pytest

from tests.backends.server import ModelServer
from tests.github.jobs import BROKEN, act, events_in, finish, start
from tests.support import BROKEN_CALC, CLEAN_REVIEW, FIXED_CALC, call, git, write

PYTEST = {"name": "tests", "run": "python -m pytest -q"}
DONE = {"text": "Done."}


def checks_run(hub):
    ran = (event for event in events_in(hub.artifact_files()) if event["type"] == "checks.ran")
    return {result["name"] for event in ran for result in event["results"]}


def changed_by_maf(hub):
    return git(hub.bare, "diff", "--name-only", "feature^", "feature").split()


@pytest.mark.stacks
def test_on_a_red_main_only_the_pull_requests_own_failure_is_fixed(github):
    old = "def test_old():\n    assert 1 == 2\n"
    hub = github({**BROKEN_CALC, "calc.py": FIXED_CALC, "test_old.py": old}, checks=[PYTEST])
    number = hub.open_pull(BROKEN_CALC)
    log = "##[group]Run pytest\n##[endgroup]\nFAILED test_calc.py::test_add\nFAILED test_old.py::test_old\n##[error]1"
    hub.fail_job(hub.tip("feature"), "tests", log)

    ran = act(hub, hub.comment(number, "/maf fix"), coder=[call("fs.write", path="calc.py", content=FIXED_CALC), DONE])

    assert ran.ending == (0, "fixed") and changed_by_maf(hub) == ["calc.py"]
    assert events_in(hub.artifact_files())[-1]["inherited"] == ["tests: test_old.py::test_old"]
    assert "test_old.py::test_old" in hub.bot_comments()[0]
    assert hub.status(hub.tip("feature"), "maf/verify")["state"] == "success"


def wheel(folder, version, source):
    name, info = f"greeting-{version}-py3-none-any.whl", f"greeting-{version}.dist-info"
    with zipfile.ZipFile(folder / name, "w") as archive:
        archive.writestr("greeting.py", source)
        archive.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: greeting\nVersion: {version}\n")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr(f"{info}/RECORD", "")
    return {f"wheels/{name}": (folder / name).read_bytes()}


@pytest.mark.stacks
def test_a_dependency_bump_that_renames_a_function(github, tmp_path):
    app = "import greeting\n\n\ndef welcome():\n    return greeting.hello()\n"
    files = {
        **wheel(tmp_path, "1.0", "def hello():\n    return 'hi'\n"),
        **wheel(tmp_path, "2.0", "def greet():\n    return 'hi'\n"),
        "requirements.txt": "greeting==1.0\n",
        "app.py": app,
        "test_app.py": "from app import welcome\n\n\ndef test_welcome():\n    assert welcome() == 'hi'\n",
    }
    hub = github(files, setup="pip install --no-index -f wheels -r requirements.txt", checks=[PYTEST])
    number = hub.open_pull({"requirements.txt": "greeting==2.0\n"})
    keyless = act(hub, hub.pull_event(number, actor="dependabot[bot]"), script=None, signing_key=None)
    assert (
        keyless.ending == (0, "no-change")
        and "ran alone" in hub.status(hub.tip("feature"), "maf/review")["description"]
    )

    rename = call("fs.edit", path="app.py", old="hello", new="greet")
    ran = act(hub, hub.comment(number, "/maf fix"), coder=[rename, DONE])

    assert ran.ending == (0, "fixed") and changed_by_maf(hub) == ["app.py"]
    assert events_in(hub.artifact_files())[-1]["fixed"] == ["tests: test_app.py::test_welcome"]


@pytest.fixture
def postgres():
    """The port of a server of Debian's, which refuses to run as root."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    user = {"user": "postgres", "group": "postgres"} if os.geteuid() == 0 else {}
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, **user)

        def run(program, *arguments):
            subprocess.run([programs / program, "-D", "data", *arguments], cwd=folder, check=True, **user)

        run("initdb", "--auth=trust", "--username=shop", "--no-sync", "--encoding=UTF8")
        run("pg_ctl", "-w", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k {folder} -F", "start")
        yield port
        run("pg_ctl", "-m", "immediate", "stop")


MODELS = "from django.db import models\n\n\nclass Item(models.Model):\n    name = models.CharField(max_length=20)\n"
DJANGO = {
    "requirements.txt": "Django>=5.2,<5.3\npsycopg[binary]\n",
    "manage.py": """import os
import sys

from django.core.management import execute_from_command_line

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "settings")
execute_from_command_line(sys.argv)
""",
    "settings.py": """import os
from urllib.parse import urlsplit

url = urlsplit(os.environ["DATABASE_URL"])
INSTALLED_APPS = ["shop"]
DEFAULT_AUTO_FIELD = "django.db.models.AutoField"
DATABASES = {
    "default": {
        "ENGINE": "django.db.backends.postgresql",
        "NAME": "postgres",
        "USER": url.username,
        "PASSWORD": url.password,
        "HOST": url.hostname,
        "PORT": url.port,
    }
}
""",
    "shop/__init__.py": "",
    "shop/models.py": MODELS,
    "shop/migrations/__init__.py": "",
    "shop/migrations/0001_initial.py": """from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True
    operations = [
        migrations.CreateModel(
            "Item",
            [
                ("id", models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=20)),
            ],
        )
    ]
""",
    "shop/tests.py": """from django.test import TestCase

from shop.models import Item


class ItemTests(TestCase):
    def test_create(self):
        self.assertEqual(Item.objects.create(name="pen").name, "pen")
""",
}


@pytest.mark.stacks
def test_django_on_postgresql_with_a_missing_migration_and_one_approval(github, postgres):
    hub = github(
        DJANGO,
        setup="pip install -q -r requirements.txt",
        checks=[{"name": "tests", "run": "python manage.py test --noinput"}],
        generate=[{"name": "migrations", "run": "python manage.py makemigrations", "outputs": ["**/migrations/*.py"]}],
        passEnv=["DATABASE_URL"],
    )
    number = hub.open_pull({"shop/models.py": MODELS + "    price = models.IntegerField(default=0)\n"})
    head, password = hub.tip("feature"), os.urandom(9).hex()
    database = {"DATABASE_URL": f"postgres://shop:{password}@127.0.0.1:{postgres}/postgres"}
    coder = [call("generate.run", name="migrations"), DONE]

    asked = finish(start(hub, hub.comment(number, "/maf fix"), coder=coder) | database)

    assert asked.ending == (1, "needs-approval") and hub.tip("feature") == head
    assert "migrations.AddField" in hub.bot_comments()[0]
    assert "does not exist" in hub.artifact_files()["events.jsonl"].decode()

    ran = finish(start(hub, hub.comment(number, f"/maf approve {asked.outputs['approval-id']}"), coder=[]) | database)

    assert ran.ending == (0, "fixed") and changed_by_maf(hub) == ["shop/migrations/0002_item_price.py"]
    assert [event["type"] for event in events_in(hub.artifact_files())].count("approval.asked") == 1
    assert password not in str([hub.artifact_files(), hub.comments, asked.log, ran.log])


def package(name, body):
    scripts = {"test": "vitest run", "typecheck": "tsc --noEmit"}
    options = {"strict": True, "module": "esnext", "moduleResolution": "bundler", "skipLibCheck": True}
    return {
        f"packages/{name}/package.json": json.dumps({"name": name, "type": "module", "scripts": scripts}),
        f"packages/{name}/tsconfig.json": json.dumps({"compilerOptions": {**options, "target": "es2022"}}),
        f"packages/{name}/index.ts": body,
        f"packages/{name}/index.test.ts": 'import { expect, test } from "vitest";\nimport { add } from "./index";\n\n'
        'test("adds", () => expect(add(2, 3)).toBe(5));\n',
    }


@pytest.mark.stacks
def test_in_a_pnpm_workspace_only_the_touched_packages_checks_run(github, tmp_path):
    add = "export const add = (a: number, b: number): number => a + b;\n"
    tools = {"typescript": "^5", "vitest": "^3", "vite": "^7"}
    files = {
        "package.json": json.dumps({"private": True, "devDependencies": tools}),
        "pnpm-workspace.yaml": "packages:\n  - packages/*\n",
        ".gitignore": "node_modules\n",
        **package("core", add),
        **package("web", add),
        **package("cli", add),
    }
    write(tmp_path / "lock", files)
    subprocess.run(["pnpm", "install", "--lockfile-only"], cwd=tmp_path / "lock", check=True)
    # With no checks in the configuration, maf detects the install and each package's checks.
    hub = github({**files, "pnpm-lock.yaml": (tmp_path / "lock/pnpm-lock.yaml").read_text()}, checks=None)
    number = hub.open_pull({"packages/web/index.ts": add.replace("+", "-")})

    fix = call("fs.edit", path="packages/web/index.ts", old="a - b", new="b + a")
    ran = act(hub, hub.comment(number, "/maf fix"), coder=[fix, DONE])

    assert ran.ending == (0, "fixed") and changed_by_maf(hub) == ["packages/web/index.ts"]
    assert checks_run(hub) == {"setup", "types:packages/web", "tests:packages/web"}
    [fixed] = events_in(hub.artifact_files())[-1]["fixed"]
    assert "packages/web/index.test.ts" in fixed and "adds" in fixed


@pytest.mark.stacks
def test_an_allowed_fork_is_fixed_in_the_full_sandbox_and_gets_suggestions(github):
    hub = github(github={"forks": True}, sandbox={})
    ran = act(hub, hub.comment(hub.open_pull(BROKEN, fork=True), "/maf fix"), origin=hub.git_url)
    assert (ran.ending, ran.outputs["delivery"], ran.outputs["commit"]) == ((0, "fixed"), "suggest", "")
    started = events_in(hub.artifact_files())[0]
    assert started["origin"]["fork"] and started["isolation"]["filesystem"] and started["isolation"]["processes"]
    assert "suggestion\n42\n" in hub.review_comments[0]["body"]
    assert git(hub.bare, "branch", "--format=%(refname:short)") == "main"


@pytest.mark.stacks
def test_the_action_installs_the_agent_program_that_an_adapter_needs(hub):
    assert not shutil.which("codex")
    with ModelServer([CLEAN_REVIEW]) as server:
        backend = {"adapter": "codex", "base_url": server.url_for("codex"), "api_key": "dummy-key-for-tests"}
        ran = act(hub, hub.pull_event(hub.open_pull(BROKEN)), script=None, **backend)
    assert ran.ending == (0, "no-change") and "answer.txt" in server.requests[0].text
