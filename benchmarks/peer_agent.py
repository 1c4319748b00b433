"""Runs mini-swe-agent, in its own environment. Usage: peer_agent.py server URL | peer_agent.py steps N"""

import sys
import time

from minisweagent.agents.default import DefaultAgent
from minisweagent.environments.local import LocalEnvironment

SUBMIT = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"

if sys.argv[1] == "server":
    from minisweagent.models.litellm_model import LitellmModel

    options = {"api_base": sys.argv[2], "api_key": "unused"}
    model = LitellmModel(model_name="openai/instant", model_kwargs=options, cost_tracking="ignore_errors")
else:
    from minisweagent.models.test_models import DeterministicModel, make_output

    commands = ["true"] * (int(sys.argv[2]) - 1) + [SUBMIT]
    model = DeterministicModel(outputs=[make_output("x", [{"command": command}], cost=0) for command in commands])

agent = DefaultAgent(model, LocalEnvironment(), system_template="Fix it.", instance_template="{{task}}")
began = time.perf_counter()
if agent.run("Fix add")["exit_status"] != "Submitted":
    sys.exit("The peer did not finish.")
print(time.perf_counter() - began)
