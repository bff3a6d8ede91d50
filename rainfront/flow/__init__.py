"""How rain moves and fades."""
