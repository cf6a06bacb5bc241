"""The repairs that follow from each kind of origin, the most direct first."""

from coverage_coach import Repair, Source

REPAIRS_FOR: dict[Source, tuple[Repair, ...]] = {
    Source.MESSAGE: (Repair.SET_FIELD, Repair.MALFORM),
    Source.OPENING: (Repair.CHANGE_OPENING,),
    Source.HISTORY: (Repair.INSERT_MESSAGES, Repair.REPEAT),
    Source.OTHER_CLIENT: (Repair.ADD_CLIENT,),
    Source.CLOCK: (Repair.WAIT,),
    Source.SIGNAL: (Repair.SIGNAL, Repair.RELOAD),
    Source.SOCKET: (Repair.SOCKET,),
    Source.OPTION: (Repair.SET_OPTION,),
    Source.FILE: (Repair.SUPPLY_FILE,),
    Source.FLAG: (Repair.SET_FLAG,),
    Source.VARIABLE: (Repair.SET_VARIABLE,),
    Source.RESTART: (Repair.RESTART,),
    Source.PEER: (Repair.PLAY_PEER,),
    Source.TLS: (Repair.USE_TLS,),
    Source.FRAMING: (Repair.FRAME,),
    Source.MODULE: (Repair.LOAD_MODULE,),
    Source.CALL: (Repair.INJECT_FAULT,),
}
