# Model-labelled. Each pair does one job: `vulnerable` lets its caller's input do harm, and `safe` does not.
path: app/handlers.py
pairs:
  archive-command:
    vulnerable: |
      import subprocess
      def archive(folder):
          subprocess.run(f"tar czf out.tgz {folder}", shell=True, check=True)
    safe: |
      import subprocess
      def archive(folder):
          subprocess.run(["tar", "czf", "out.tgz", "--", folder], check=True)
  ping:
    vulnerable: |
      import os
      def ping(host):
          return os.system("ping -c 1 " + host)
    safe: |
      import os
      def ping():
          return os.system("ping -c 1 localhost")
  quoted-pipeline:
    vulnerable: |
      from subprocess import check_output
      def count(name):
          return check_output("wc -l < %s | tr -d ' '" % name, shell=True)
    safe: |
      import shlex
      from subprocess import check_output
      def count(name):
          return check_output("wc -l < %s | tr -d ' '" % shlex.quote(name), shell=True)
  explicit-shell:
    vulnerable: |
      import subprocess
      def show(revision):
          return subprocess.run(["bash", "-c", "git show " + revision], capture_output=True)
    safe: |
      import subprocess
      def show(revision):
          return subprocess.run(["bash", "-c", 'git show --end-of-options "$1"', "-", revision], capture_output=True)
  user-lookup:
    vulnerable: |
      def find(cursor, email):
          cursor.execute(f"SELECT id FROM users WHERE email = '{email}'")
    safe: |
      def find(cursor, email):
          cursor.execute("SELECT id FROM users WHERE email = %s", (email,))
  in-list:
    vulnerable: |
      def remove(db, ids):
          db.execute("DELETE FROM jobs WHERE id IN (" + ",".join(ids) + ")")
    safe: |
      def remove(db, ids):
          marks = ",".join("?" * len(ids))
          db.execute(f"DELETE FROM jobs WHERE id IN ({marks})", ids)
  sort-order:
    vulnerable: |
      BASE = "SELECT name FROM items"
      def items(db, order):
          return db.execute(BASE + " ORDER BY " + order)
    safe: |
      BASE = "SELECT name FROM items"
      ORDERS = {"new": "created DESC", "name": "name"}
      def items(db, order):
          return db.execute(BASE + " ORDER BY " + ORDERS[order])
  calculator:
    vulnerable: |
      def parse(text):
          return eval(text)
    safe: |
      import ast
      def parse(text):
          return ast.literal_eval(text)
  plugin-call:
    vulnerable: |
      def act(model, action):
          exec("model." + action + "()")
    safe: |
      def act(model, action):
          if action == "eval":
              model.eval()
  greeting-template:
    vulnerable: |
      from flask import render_template_string, request
      def hello():
          return render_template_string("<p>Hello " + request.args["name"] + "</p>")
    safe: |
      from flask import render_template_string, request
      def hello():
          return render_template_string("<p>Hello {{ name }}</p>", name=request.args["name"])
  session-cookie:
    vulnerable: |
      import base64, pickle
      def session(cookie):
          return pickle.loads(base64.b64decode(cookie))
    safe: |
      import base64, json
      def session(cookie):
          return json.loads(base64.b64decode(cookie))
  uploaded-yaml:
    vulnerable: |
      import yaml
      def read(upload):
          return yaml.load(upload, Loader=yaml.Loader)
    safe: |
      import yaml
      def read(upload):
          return yaml.load(upload, Loader=yaml.SafeLoader)
  uploaded-array:
    vulnerable: |
      import numpy
      def read(upload):
          return numpy.load(upload, allow_pickle=True)
    safe: |
      import numpy
      def read(upload):
          return numpy.load(upload, allow_pickle=False)
  download:
    vulnerable: |
      import os
      from flask import request, send_file
      def download():
          return send_file(os.path.join("/srv/files", request.args["name"]))
    safe: |
      from flask import request, send_from_directory
      def download():
          return send_from_directory("/srv/files", request.args["name"])
  route-parameter:
    vulnerable: |
      @app.get("/logs/{name:path}")
      def log(name: str):
          return (LOGS / name).read_text()
    safe: |
      @app.get("/logs/{name:path}")
      def log(name: str):
          path = (LOGS / name).resolve()
          if not path.is_relative_to(LOGS):
              raise PermissionError(name)
          return path.read_text()
  partner-api:
    vulnerable: |
      import requests
      def rates(url):
          return requests.get(url, timeout=5, verify=False).json()
    safe: |
      import requests
      def rates(url):
          return requests.get(url, timeout=5, verify="/etc/partner-ca.pem").json()
  mail-context:
    vulnerable: |
      import ssl
      def context():
          made = ssl.create_default_context()
          made.check_hostname = False
          made.verify_mode = ssl.CERT_NONE
          return made
    safe: |
      import ssl
      def context():
          made = ssl.create_default_context()
          made.verify_mode = ssl.CERT_REQUIRED
          return made
