"""A domain's `trust` table."""

from rainfront.section import Section


class TrustSettings(Section):
    pass
