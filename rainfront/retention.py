"""A domain's `retention` table."""

from rainfront.section import Section


class RetentionSettings(Section):
    pass
