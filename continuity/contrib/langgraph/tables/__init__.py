"""How threads are stored in the database. This package needs Django, but not LangGraph."""
