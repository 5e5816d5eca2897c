"""The rules of the inbox: messages in order, and turns that commit as one."""
