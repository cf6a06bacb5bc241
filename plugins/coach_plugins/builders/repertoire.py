"""Which moves make up each kind of repair, and how often each is chosen."""

from coach_plugins.builders.moves import combining, facilities, files, harness, messages, options
from coach_plugins.builders.site import Site
from coach_plugins.builders.walk import Move, Moves, walk
from coach_plugins.repairs import REPAIRS_FOR
from coverage_coach import Candidates, Repair, Source

MOVES: dict[str, Moves] = {
    Repair.SET_FIELD: {messages.mutate_message: 5, messages.share_field: 1},
    Repair.MALFORM: {messages.malform_message: 1},
    Repair.CHANGE_OPENING: {messages.change_opening: 1},
    Repair.INSERT_MESSAGES: {
        messages.insert_message: 3,
        messages.insert_exchange: 3,
        messages.resend_message: 3,
        messages.answer: 2,
        messages.share_field: 1,
        messages.move_step: 0.5,
    },
    Repair.REPEAT: {
        messages.repeat_message: 3,
        messages.repeat_with_new_keys: 1.5,
        messages.resend_message: 1,
    },
    Repair.ADD_CLIENT: {
        harness.add_conversation: 3,
        harness.add_client: 2,
        harness.clone_client: 4,
        harness.reconnect: 3,
    },
    Repair.WAIT: {harness.wait: 3, harness.wait_before_message: 2, harness.reconnect: 1},
    Repair.SIGNAL: {harness.signal: 1},
    Repair.SOCKET: {
        harness.stall: 3,
        harness.split: 2,
        harness.hang_up: 2,
        harness.stay_connected: 1,
        harness.connect_silently: 1,
        harness.other_listener: 1,
        facilities.add_listener: 1,
    },
    Repair.RESTART: {facilities.restart: 3, facilities.save_state: 3, files.change_file: 3},
    Repair.SET_OPTION: {
        options.set_option: 6,
        options.reword_option: 3,
        options.rearrange_options: 1,
    },
    Repair.RELOAD: {options.reload: 4, harness.signal: 1},
    Repair.SET_FLAG: {options.set_flag: 1},
    Repair.SET_VARIABLE: {options.set_variable: 1},
    Repair.SUPPLY_FILE: {facilities.supply_files: 2, files.change_file: 5, options.set_option: 1},
    Repair.PLAY_PEER: {
        facilities.dial_peer: 4,
        facilities.answer_as_peer: 3,
        facilities.redial: 1.5,
        options.set_any_option: 1.5,
    },
    Repair.USE_TLS: {facilities.use_tls: 5, files.change_file: 1, options.set_any_option: 1},
    Repair.FRAME: {facilities.frame: 5, harness.split: 1},
    Repair.LOAD_MODULE: {facilities.load_module: 4, options.reword_option: 1},
    Repair.COMBINE: {combining.combine_with_writer: 5, combining.combine_with_any: 1},
}


def mixture(shares: dict[str, float], *loose: tuple[Move, float]) -> dict[Move, float]:
    mixed = dict(loose)
    for repair, share in shares.items():
        moves = MOVES.get(repair, {})
        for move, weight in moves.items():
            mixed[move] = mixed.get(move, 0) + share * weight / sum(moves.values())
    return mixed


#: Changes that leave the launch alone, and so are cheap to play.
TRAFFIC = mixture(
    {
        Repair.SET_FIELD: 5,
        Repair.CHANGE_OPENING: 2,
        Repair.INSERT_MESSAGES: 4,
        Repair.REPEAT: 0.7,
        Repair.ADD_CLIENT: 2,
        Repair.WAIT: 1,
        Repair.SIGNAL: 0.4,
        Repair.MALFORM: 0.3,
    },
    (messages.drop_step, 0.5),
    (harness.hang_up, 0.3),
    (facilities.answer_as_peer, 0.5),
)

EVERYTHING = mixture(
    {
        Repair.SOCKET: 1,
        Repair.RESTART: 1,
        Repair.SET_OPTION: 2,
        Repair.RELOAD: 1,
        Repair.SET_FLAG: 0.1,
        Repair.SUPPLY_FILE: 1.5,
        Repair.PLAY_PEER: 1,
        Repair.USE_TLS: 0.2,
        Repair.FRAME: 0.5,
        Repair.LOAD_MODULE: 0.8,
        Repair.COMBINE: 3,
    },
    (options.set_any_option, 2),
    *TRAFFIC.items(),
)


def extras_for(site: Site) -> Moves:
    """Traffic, and moves for the guard's other origins: many guards need two things at once."""
    shares: dict[str, float] = {}
    for origin in site.origins:
        repair = REPAIRS_FOR[origin.source][0]
        shares[repair] = max(shares.get(repair, 0), 4 * origin.weight)
    if any(origin.source is Source.HISTORY for origin in site.origins):
        shares[Repair.COMBINE] = 5
    return mixture(shares, *TRAFFIC.items())


def walk_for(site: Site) -> Candidates:
    return walk(site, MOVES[site.intervention.kind], extras_for(site))
