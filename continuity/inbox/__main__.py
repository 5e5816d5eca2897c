from argparse import ArgumentParser

from continuity.concurrency import safe_text
from continuity.concurrency.exiting import exiting_on_time
from continuity.inbox import command

if __name__ == "__main__":
    parser = ArgumentParser(prog="python -m continuity.inbox", description=command.HELP)
    command.add_arguments(parser)
    options = parser.parse_args()
    with exiting_on_time():
        try:
            command.work(options.inbox, options.concurrency, options.grace)
        except command.CannotWork as error:
            raise SystemExit(safe_text.line(str(error))) from None
