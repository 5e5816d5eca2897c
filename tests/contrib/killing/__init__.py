"""Runs a framework's handler, and kills its worker at each point of a turn.

A point is a write to the store that has returned, a reply of the model, or a payment. Each worker
is a fork of this process, which spares it the framework's import. A test says

    assert kills_survived("adk", "client", "refunds", "streaming") >= 20

which calls `refunds(backend, "streaming")` in this package's module `adk`, and gives the number
of points. That function returns a scenario: `Echo`, for a model that repeats itself, or
`Refunds(inbox, ask, conversation)`, for one that never does. `by_hand.py` is a whole example.

- `inbox` has the handler, best the manual's own, from `pages.recipe`. Its result is the last text.
- `ask(chat, text)` sends a question in the chat of that name, and returns the `Message`.
- `conversation(chat)` is what has been committed, as a flat list of `model.Question`, `Call`,
  `Result` and `Answer`.
- The framework's model turns its input into such a list too, and returns what `model.reply(list)`
  gives: one `Answer`, or one or more `Call`s of the tool `refund(order: int)`, under their own ids.
- That tool returns `turn.step("refund", ledger.pay, order)`.

`Refunds.check` has what must then hold. Equal calls in one reply may begin in another order in the
next attempt, and each still has to get its own receipt back, or the conversation differs.
"""
