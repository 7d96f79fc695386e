package io.verbena.provider.roce;

import io.verbena.base.QueuePairType;
import io.verbena.provider.spi.WorkOpcodes;
import java.util.List;

/** What each opcode of the Base Transport Header means (IBTA vol. 1, 9.2.1). */
public final class BthOpcodes {
    static final int RC = 0x00;
    static final int UC = 0x20;
    static final int UD = 0x60;

    // The low five bits of an opcode. SEND and WRITE have six opcodes each, in the order of POSITIONS.
    static final int SEND = 0x00;
    static final int WRITE = 0x06;
    static final int READ_REQUEST = 0x0C;
    static final int READ_RESPONSE_FIRST = 0x0D;
    static final int READ_RESPONSE_MIDDLE = 0x0E;
    static final int READ_RESPONSE_LAST = 0x0F;
    static final int READ_RESPONSE_ONLY = 0x10;
    static final int ACKNOWLEDGE = 0x11;
    static final int ATOMIC_ACKNOWLEDGE = 0x12;
    static final int COMPARE_AND_SWAP = 0x13;
    static final int FETCH_AND_ADD = 0x14;
    static final int SEND_LAST_WITH_INVALIDATE = 0x16;
    static final int SEND_ONLY_WITH_INVALIDATE = 0x17;
    static final int UD_SEND_ONLY = UD + SEND + 4;
    static final int CONGESTION_NOTIFICATION = 0x81;

    // An opcode's traits. The first seven are the extension headers, in the order in which they follow the base header.
    static final int DETH = 1;
    static final int RETH = 1 << 1;
    static final int ATOMIC_ETH = 1 << 2;
    static final int AETH = 1 << 3;
    static final int ATOMIC_ACK_ETH = 1 << 4;
    static final int IMMEDIATE = 1 << 5;
    static final int INVALIDATE = 1 << 6;
    static final int PAYLOAD = 1 << 7;
    static final int FIRST = 1 << 8;
    static final int LAST = 1 << 9;
    static final int IS_SEND = 1 << 10;
    static final int IS_WRITE = 1 << 11;
    static final int IS_RESPONSE = 1 << 12;

    private static final int ONLY = FIRST | LAST;
    private static final int[] POSITIONS = {FIRST, 0, LAST, LAST | IMMEDIATE, ONLY, ONLY | IMMEDIATE};
    private static final int[] TRAITS = new int[256];
    private static final String[] NAMES = new String[256];

    static {
        List<String> positions =
                List.of("FIRST", "MIDDLE", "LAST", "LAST_WITH_IMMEDIATE", "ONLY", "ONLY_WITH_IMMEDIATE");
        for (int i = 0; i < POSITIONS.length; i++) {
            for (int transport : new int[] {RC, UC}) {
                define(transport + SEND + i, "SEND_" + positions.get(i), IS_SEND | PAYLOAD | POSITIONS[i]);
                define(
                        transport + WRITE + i,
                        "WRITE_" + positions.get(i),
                        IS_WRITE | PAYLOAD | POSITIONS[i] | ((POSITIONS[i] & FIRST) != 0 ? RETH : 0));
            }
            if ((POSITIONS[i] & ONLY) == ONLY)
                define(UD + SEND + i, "SEND_" + positions.get(i), IS_SEND | PAYLOAD | DETH | POSITIONS[i]);
        }
        define(READ_REQUEST, "READ_REQUEST", RETH | ONLY);
        define(READ_RESPONSE_FIRST, "READ_RESPONSE_FIRST", IS_RESPONSE | AETH | PAYLOAD | FIRST);
        define(READ_RESPONSE_MIDDLE, "READ_RESPONSE_MIDDLE", IS_RESPONSE | PAYLOAD);
        define(READ_RESPONSE_LAST, "READ_RESPONSE_LAST", IS_RESPONSE | AETH | PAYLOAD | LAST);
        define(READ_RESPONSE_ONLY, "READ_RESPONSE_ONLY", IS_RESPONSE | AETH | PAYLOAD | ONLY);
        define(ACKNOWLEDGE, "ACKNOWLEDGE", IS_RESPONSE | AETH);
        define(ATOMIC_ACKNOWLEDGE, "ATOMIC_ACKNOWLEDGE", IS_RESPONSE | AETH | ATOMIC_ACK_ETH);
        define(COMPARE_AND_SWAP, "COMPARE_AND_SWAP", ATOMIC_ETH | ONLY);
        define(FETCH_AND_ADD, "FETCH_AND_ADD", ATOMIC_ETH | ONLY);
        define(SEND_LAST_WITH_INVALIDATE, "SEND_LAST_WITH_INVALIDATE", IS_SEND | PAYLOAD | INVALIDATE | LAST);
        define(SEND_ONLY_WITH_INVALIDATE, "SEND_ONLY_WITH_INVALIDATE", IS_SEND | PAYLOAD | INVALIDATE | ONLY);
        define(CONGESTION_NOTIFICATION, "CONGESTION_NOTIFICATION", IS_RESPONSE | PAYLOAD);
    }

    private BthOpcodes() {}

    private static void define(int opcode, String name, int traits) {
        TRAITS[opcode] = traits;
        NAMES[opcode] = name;
    }

    /** Returns 0 for an unknown opcode. */
    static int traitsOf(int opcode) {
        return TRAITS[opcode];
    }

    public static String nameOf(int opcode) {
        return TRAITS[opcode] == 0 ? "UNKNOWN" : NAMES[opcode];
    }

    static int transportOf(QueuePairType type) {
        return switch (type) {
            case RC -> RC;
            case UC -> UC;
            case UD -> UD;
        };
    }

    /** A congestion notification counts as RC. */
    static int transportOf(int opcode) {
        return opcode & 0x60;
    }

    /** Returns the opcode for one packet of a SEND or a WRITE. */
    static int ofData(int transport, int operation, boolean first, boolean last) {
        if (last && operation == WorkOpcodes.SEND_WITH_INVALIDATE)
            return first ? SEND_ONLY_WITH_INVALIDATE : SEND_LAST_WITH_INVALIDATE;
        int position = !last ? (first ? 0 : 1) : (first ? 4 : 2) + (WorkOpcodes.hasImmediate(operation) ? 1 : 0);
        return transport + (WorkOpcodes.isSend(operation) ? SEND : WRITE) + position;
    }

    static int ofReadResponse(boolean first, boolean last) {
        return first
                ? (last ? READ_RESPONSE_ONLY : READ_RESPONSE_FIRST)
                : last ? READ_RESPONSE_LAST : READ_RESPONSE_MIDDLE;
    }
}
