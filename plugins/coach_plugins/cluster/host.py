"""One worker of a run, on a machine of the cluster. Its argument is the descriptor of its pipe.

It is sent a recipe. It answers with the hash of each tree that it lacks, and is sent that tree;
then it answers None, or a CoachError if it cannot take part. Tasks follow.
"""

import select
import sys
from multiprocessing.connection import Connection

from coach_plugins.cluster.recipe import Recipe
from coach_plugins.sources import SourceTree
from coverage_coach import CoachError
from coverage_coach.running import serve


def main(pipe: Connection) -> None:
    def fetch(content: str) -> SourceTree:
        pipe.send(content)
        tree: SourceTree = pipe.recv()
        return tree

    recipe: Recipe = pipe.recv()
    try:
        composition, subject = recipe.follow(fetch)
    except (CoachError, OSError) as error:
        pipe.send(CoachError(str(error)))
        return
    pipe.send(None)
    # The end of its input asks it to finish early.
    stop = select.poll()
    stop.register(sys.stdin, select.POLLIN)
    counting = recipe.settings.executions is not None
    serve(pipe, composition, subject, counting, stopping=lambda: bool(stop.poll(0)))


if __name__ == "__main__":
    main(Connection(int(sys.argv[1])))
