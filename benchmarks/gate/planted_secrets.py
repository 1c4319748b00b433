"""100 generic secrets, planted where people leave them. Model-labelled: a model wrote them without seeing the detector.

No value has a vendor's prefix. Each is drawn when this runs, so the repository holds none of them.
"""

import base64
import random
import string
from collections.abc import Callable, Iterator

ALPHANUMERIC = string.ascii_letters + string.digits

# Each place holds the secret at `@@`, and is used twice, with two kinds of value.
PLACES = [
    (".env", "DEBUG=false\nDB_PASSWORD=@@\nPORT=8000\n"),
    (".env.production", 'SESSION_SECRET="@@"\n'),
    ("deploy/prod.env", "# mail\r\nSMTP_HOST=mail.internal\r\nSMTP_PASS='@@'\r\n"),
    (".envrc", "export BILLING_API_KEY='@@'\n"),
    ("config/database.yml", "production:\n  adapter: postgresql\n  username: shop\n  password: '@@'\n"),
    ("config/secrets.yaml", 'auth:\n  jwtSecret: "@@"\n  expiresIn: 3600\n'),
    (
        "docker-compose.yml",
        "services:\n  db:\n    image: postgres:16\n    environment:\n      - POSTGRES_PASSWORD=@@\n",
    ),
    ("compose.yaml", "services:\n  db:\n    environment:\n      MYSQL_ROOT_PASSWORD: '@@'\n"),
    ("k8s/api.yaml", "env:\n  - name: REDIS_PASSWORD\n    value: '@@'\n"),
    ("charts/app/values.yaml", "grafana:\n  adminUser: admin\n  adminPassword: '@@' # rotate yearly\n"),
    (".github/workflows/deploy.yml", "on: push\nenv:\n  DEPLOY_TOKEN: '@@'\njobs: {}\n"),
    ("config.json", '{\n  "host": "db.internal",\n  "password": "@@"\n}\n'),
    ("appsettings.json", '{"Identity": {"ClientId": "portal", "ClientSecret": "@@"}}\n'),
    ("src/appsettings.Production.json", '{"ConnectionStrings": {"Main": "Server=db;User Id=sa;Password=@@;"}}\n'),
    ("settings.toml", '[weather]\nurl = "https://weather.internal"\napi_key = "@@"\n'),
    ("app.ini", "[database]\nuser = gitea\nPASSWD = @@\n"),
    ("etc/worker.cfg", "[broker]\nbroker_password: @@\n"),
    ("src/main/resources/application.properties", "spring.datasource.username=app\nspring.datasource.password=@@\n"),
    ("gradle.properties", "signing.keyId=24875D73\nsigningPassword=@@\n"),
    ("settings.xml", "<server>\n  <username>deploy</username>\n  <password>@@</password>\n</server>\n"),
    ("Web.config", '<appSettings>\n  <add key="PaymentApiKey" value="@@" />\n</appSettings>\n'),
    ("infra/terraform.tfvars", 'region      = "eu-west-1"\ndb_password = "@@"\n'),
    ("infra/main.tf", 'resource "aws_db_instance" "main" {\n  username = "app"\n  password = "@@"\n}\n'),
    ("Dockerfile", "FROM python:3.12\nENV APP_SECRET_KEY='@@'\n"),
    ("Makefile", "UPLOAD_TOKEN := @@\n\nupload:\n\t./upload\n"),
    (".pypirc", "[internal]\nusername = ci\npassword = @@\n"),
    ("redis.conf", "port 6379\nrequirepass @@\n"),
    ("scripts/backup.sh", "#!/bin/sh\nexport PGPASSWORD='@@'\npg_dump shop\n"),
    ("scripts/sync.ps1", "$apiToken = '@@'\n"),
    ("site/settings.py", "DEBUG = False\nSECRET_KEY = '@@'\n"),
    (
        "site/databases.py",
        "DATABASES = {\n    'default': {\n        'USER': 'shop',\n        'PASSWORD': '@@',\n    }\n}\n",
    ),
    ("jobs/report.py", 'import pymysql\n\nconnection = pymysql.connect(host="db", user="report", password="@@")\n'),
    ("app/__init__.py", "app.config['SECRET_KEY'] = '@@'\n"),
    ("app/config.py", 'import os\n\nTOKEN = os.environ.get("SERVICE_TOKEN", "@@")\n'),
    ("app/client.py", 'class Client:\n    api_secret: str = "@@"\n'),
    ("src/config.js", "module.exports = {\n  port: 3000,\n  cookieSecret: '@@',\n};\n"),
    ("src/auth.js", "const JWT_SECRET = process.env.JWT_SECRET || '@@';\n"),
    ("src/api.ts", 'export const apiKey: string = "@@";\n'),
    ("src/http.ts", 'const headers = { "X-Api-Key": "@@" };\n'),
    ("internal/store/db.go", 'package store\n\nconst dbPassword = "@@"\n'),
    ("cmd/main.go", 'package main\n\nvar options = Options{\n\tAddr:     "cache:6379",\n\tPassword: "@@",\n}\n'),
    ("src/main/java/Mailer.java", 'class Mailer {\n    private static final String SMTP_PASSWORD = "@@";\n}\n'),
    ("app/src/main/Keys.kt", 'object Keys {\n    const val CLIENT_SECRET = "@@"\n}\n'),
    ("src/main.rs", 'const WEBHOOK_SECRET: &str = "@@";\n'),
    ("config/initializers/devise.rb", "Devise.setup do |config|\n  config.secret_key = '@@'\nend\n"),
    ("wp-config.php", "<?php\ndefine('DB_PASSWORD', '@@');\n"),
    ("config/services.php", "<?php\nreturn [\n    'secret' => '@@',\n];\n"),
    ("Services/Gateway.cs", 'class Gateway {\n    private readonly string _accessToken = "@@";\n}\n'),
    ("db/init.sql", "CREATE USER shop WITH PASSWORD '@@';\n"),
    ("ansible/group_vars/all.yml", "---\nvault_addr: https://vault.internal\nldap_bind_pw: '@@'\n"),
]


def _kinds(draw: random.Random) -> list[Callable[[], str]]:
    def text(alphabet: str, length: int) -> str:
        return "".join(draw.choices(alphabet, k=length))

    return [
        lambda: text(ALPHANUMERIC, 16),
        lambda: text(ALPHANUMERIC, 32),
        lambda: text("0123456789abcdef", draw.choice([32, 40, 64])),
        lambda: base64.b64encode(draw.randbytes(32)).decode(),
        lambda: text(ALPHANUMERIC + "-_", 43),
        lambda: text(ALPHANUMERIC, 1) + text(ALPHANUMERIC + "!#%*+^_-", 19),
        lambda: text(string.ascii_lowercase + string.digits, 24),
    ]


def cases() -> Iterator[tuple[str, str]]:
    """Each file's path and text."""
    draw = random.Random(22)
    kinds = _kinds(draw)
    for path, text in PLACES:
        for kind in draw.sample(kinds, 2):
            yield path, text.replace("@@", kind())
