"""A domain's `alerts` table."""

from rainfront.section import Section


class AlertSettings(Section):
    pass
