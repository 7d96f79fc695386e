package io.verbena.provider.spi;

/** The operations of work requests, numbered as {@code ibv_wr_opcode}. They are ints because rings store them. */
public final class WorkOpcodes {
    public static final int WRITE = 0;
    public static final int WRITE_WITH_IMMEDIATE = 1;
    public static final int SEND = 2;
    public static final int SEND_WITH_IMMEDIATE = 3;
    public static final int READ = 4;
    public static final int COMPARE_AND_SWAP = 5;
    public static final int FETCH_AND_ADD = 6;
    public static final int INVALIDATE_WINDOW = 7;
    public static final int BIND_WINDOW = 8;
    public static final int SEND_WITH_INVALIDATE = 9;

    private WorkOpcodes() {}

    public static boolean isWrite(int operation) {
        return operation == WRITE || operation == WRITE_WITH_IMMEDIATE;
    }

    public static boolean isSend(int operation) {
        return operation == SEND || operation == SEND_WITH_IMMEDIATE || operation == SEND_WITH_INVALIDATE;
    }

    public static boolean isAtomic(int operation) {
        return operation == COMPARE_AND_SWAP || operation == FETCH_AND_ADD;
    }

    public static boolean hasImmediate(int operation) {
        return operation == WRITE_WITH_IMMEDIATE || operation == SEND_WITH_IMMEDIATE;
    }

    public static boolean takesReceive(int operation) {
        return isSend(operation) || operation == WRITE_WITH_IMMEDIATE;
    }

    public static boolean isReadOrAtomic(int operation) {
        return operation >= READ && operation <= FETCH_AND_ADD;
    }

    /** Returns whether the operation only changes a memory window of this end, and sends nothing. */
    public static boolean isLocal(int operation) {
        return operation == INVALIDATE_WINDOW || operation == BIND_WINDOW;
    }

    /** Returns the access flag that a one-sided operation needs on its target region. */
    public static int requiredAccess(int operation) {
        return isWrite(operation)
                ? AccessFlags.REMOTE_WRITE
                : operation == READ ? AccessFlags.REMOTE_READ : AccessFlags.REMOTE_ATOMIC;
    }
}
