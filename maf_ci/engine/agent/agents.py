"""Puts roles to work."""

from maf_ci.config.roles import Role
from maf_ci.config.settings import Settings
from maf_ci.engine.agent.calls import CallPath
from maf_ci.engine.agent.conversation import Conversation, Participant
from maf_ci.engine.agent.models import Models
from maf_ci.engine.agent.toolbox import Toolboxes
from maf_ci.engine.interface.processors import Pipeline
from maf_ci.engine.runtime.journal import Journal


class Agents:
    """Starts conversations in which a role's model has that role's tools. It opens no model until one is asked."""

    def __init__(
        self,
        settings: Settings,
        models: Models,
        toolboxes: Toolboxes,
        calls: CallPath,
        pipeline: Pipeline,
        journal: Journal,
    ) -> None:
        self._settings = settings
        self._models = models
        self._toolboxes = toolboxes
        self._calls = calls
        self._pipeline = pipeline
        self._journal = journal

    def for_node(self, role: Role, node: str) -> Conversation:
        return self.start(Participant(role=role, node=node, key=f"node/{node}", name=role.role))

    def for_review(self, role: Role, node: str, key: str, *, given_the_diff: bool = False) -> Conversation:
        """The role can only read, and may spend what the budget keeps back for the gate."""
        reviewer = Participant(
            role=role, node=node, key=key, name=role.role, reviewing=True, given_the_diff=given_the_diff, closing=True
        )
        return self.start(reviewer)

    def start(self, participant: Participant) -> Conversation:
        return Conversation(
            participant, self._settings, self._models, self._toolboxes, self._calls, self._pipeline, self._journal
        )
