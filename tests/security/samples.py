"""A made-up credential of each kind, assembled at run time so that the repository holds none."""

import base64
import random
import re
import string

_ALPHABETS = {
    "a": string.ascii_letters + string.digits,
    "A": string.ascii_uppercase + string.digits,
    "b": string.ascii_letters + string.digits + "+/",
    "d": string.digits,
    "h": "0123456789abcdef",
    "l": string.ascii_lowercase + string.digits,
    "u": string.ascii_letters + string.digits + "_-",
}
# {a36} is 36 characters of alphabet `a`. Where only a part is secret, it stands between « and ».
SHAPES = {
    "1password-service-token": "ops_eyJ{a250}",
    "adafruit-io-key": "aio_{a28}",
    "adobe-client-secret": "p8e-{a32}",
    "age-secret-key": "AGE-SECRET-KEY-1{A58}",
    "airtable-token": "pat{a14}.{h64}",
    "alibaba-access-key": "LTAI{a20}",
    "anthropic-key": "sk-ant-api03-{u93}AA",
    "artifactory-key": "AKCp{a69}",
    "artifactory-reference-token": "cmVmdGtu{a56}",
    "atlassian-token": "ATATT3{u177}={A8}",
    "aws-access-key": "AKIA{A16}",
    "aws-bedrock-key": "ABSKQmVkcm9ja{b119}",
    "aws-secret-key": "aws_secret_access_key = «{b40}»",
    "aws-session-token": "AWS_SESSION_TOKEN=«{b400}»",
    "azure-client-secret": "{a3}8Q~{u34}",
    "azure-shared-access-key": "SharedAccessKey=«{b43}=»",
    "azure-storage-key": "AccountName=shop;AccountKey=«{b86}==»",
    "bitbucket-app-password": "ATBB{a32}",
    "brevo-key": "xkeysib-{h64}-{a16}",
    "buildkite-token": "bkua_{h40}",
    "circleci-token": "CCIPAT_{a22}_{h40}",
    "clojars-token": "CLOJARS_{h60}",
    "cloudflare-token": "CLOUDFLARE_API_TOKEN: «{u40}»",
    "databricks-token": "dapi{h32}",
    "datadog-key": "DD_API_KEY=«{h32}»",
    "digitalocean-token": "dop_v1_{h64}",
    "discord-webhook": "https://discord.com/api/webhooks/{d18}/«{u68}»",
    "docker-token": "dckr_pat_{u27}",
    "doppler-token": "dp.st.dev.{a43}",
    "dropbox-token": "sl.{u136}",
    "duffel-token": "duffel_live_{u43}",
    "dynatrace-token": "dt0c01.{A24}.{A64}",
    "easypost-key": "EZAK{a54}",
    "figma-token": "figd_{u40}",
    "fly-token": "fm2_{b300}",
    "github-fine-grained-token": "github_pat_{a22}_{a59}",
    "github-token": "ghp_{a36}",
    "gitlab-runner-registration-token": "GR1348941{u20}",
    "gitlab-token": "glpat-{u20}",
    "google-access-token": "ya29.{u160}",
    "google-api-key": "AIza{u35}",
    "google-client-secret": "GOCSPX-{u28}",
    "grafana-cloud-token": "glc_{b120}",
    "grafana-service-token": "glsa_{a32}_{h8}",
    "groq-key": "gsk_{a52}",
    "heroku-token": "HRKU-{u60}",
    "hubspot-token": "pat-na1-{h8}-{h4}-{h4}-{h4}-{h12}",
    "huggingface-token": "hf_{a34}",
    "jwt": "eyJ{u33}.eyJ{u60}.{u43}",
    "langsmith-key": "lsv2_pt_{h32}_{h10}",
    "linear-key": "lin_api_{a40}",
    "mailchimp-key": "{h32}-us14",
    "mailgun-key": "MAILGUN_API_KEY=«key-{h32}»",
    "mapbox-secret-token": "sk.eyJ{u60}.{u22}",
    "netlify-token": "nfp_{a36}",
    "new-relic-key": "NRAK-{A27}",
    "notion-token": "ntn_{d11}{a35}",
    "npm-token": "npm_{a36}",
    "nuget-key": "oy2{l43}",
    "nvidia-key": "nvapi-{u64}",
    "openai-key": "sk-proj-{u74}T3BlbkFJ{u74}",
    "openrouter-key": "sk-or-v1-{h64}",
    "openshift-token": "sha256~{u43}",
    "perplexity-key": "pplx-{a48}",
    "pinecone-key": "pcsk_{a6}_{a63}",
    "planetscale-token": "pscale_tkn_{u43}",
    "posthog-personal-key": "phx_{a47}",
    "postman-key": "PMAK-{h24}-{h34}",
    "prefect-key": "pnu_{a36}",
    "pulumi-token": "pul-{h40}",
    "putty-private-key": "Private-Lines: 1\n«{b48}»",
    "pypi-token": "pypi-AgEIcHlwaS5vcmc{u150}",
    "readme-key": "rdme_{l70}",
    "replicate-token": "r8_{a37}",
    "rubygems-key": "rubygems_{h48}",
    "sendgrid-key": "SG.{u22}.{u43}",
    "sentry-token": "sntryu_{h64}",
    "shippo-token": "shippo_live_{h40}",
    "shopify-token": "shpat_{h32}",
    "slack-app-token": "xapp-1-{A11}-{d13}-{h64}",
    "slack-token": "xoxb-{d12}-{d13}-{a24}",
    "slack-webhook": "https://hooks.slack.com/services/«T{A8}/B{A8}/{a24}»",
    "sonar-token": "sqp_{h40}",
    "sourcegraph-token": "sgp_{h16}_{h40}",
    "square-token": "sq0csp-{u43}",
    "stripe-key": "sk_live_{a99}",
    "stripe-webhook-secret": "whsec_{a32}",
    "supabase-secret-key": "sb_secret_{u31}",
    "supabase-token": "sbp_{h40}",
    "tailscale-key": "tskey-auth-{a17}-{a33}",
    "telegram-bot-token": "{d10}:AA{u33}",
    "terraform-token": "{a14}.atlasv1.{a67}",
    "twilio-auth-token": "TWILIO_AUTH_TOKEN=«{h32}»",
    "twilio-key": "SK{h32}",
    "typeform-token": "tfp_{a44}_{a14}",
    "url-password": "postgres://shop:«{a16}»@db.internal/shop",
    "vault-token": "hvs.{u95}",
    "xai-key": "xai-{a80}",
}


def sample(kind, seed=0):
    """The text as it would stand in a file, and the secret in it."""
    chance = random.Random(f"{kind}{seed}")
    text = re.sub(r"\{(\w)(\d+)\}", lambda m: "".join(chance.choices(_ALPHABETS[m[1]], k=int(m[2]))), SHAPES[kind])
    return re.sub("[«»]", "", text), text.rpartition("«")[2].partition("»")[0]


def token(seed=0):
    return sample("github-token", seed)[1]


def private_key(label="RSA ", seed=0):
    body = base64.b64encode(random.Random(seed).randbytes(250)).decode()
    lines = re.findall(".{1,64}", body)
    return "\n".join([f"-----BEGIN {label}PRIVATE KEY-----", *lines, f"-----END {label}PRIVATE KEY-----", ""])
