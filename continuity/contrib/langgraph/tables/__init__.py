"""How threads are kept in the database. It needs Django, and never imports LangGraph."""
