"""Self-contained HTML pages: an evaluation or a study, and a contact sheet of faces."""

lazy from .contact_sheet import write_contact_sheet
lazy from .page import write_report

__all__ = ["write_contact_sheet", "write_report"]
