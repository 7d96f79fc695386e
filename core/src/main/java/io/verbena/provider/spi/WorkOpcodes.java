package io.verbena.provider.spi;

/** What a request does, numbered as {@code ibv_wr_opcode}. Plain numbers, because they travel through rings. */
public final class WorkOpcodes {
    public static final int WRITE = 0;
    public static final int WRITE_WITH_IMMEDIATE = 1;
    public static final int SEND = 2;
    public static final int SEND_WITH_IMMEDIATE = 3;
    public static final int READ = 4;
    public static final int COMPARE_AND_SWAP = 5;
    public static final int FETCH_AND_ADD = 6;

    private WorkOpcodes() {}

    public static boolean isWrite(int operation) {
        return operation == WRITE || operation == WRITE_WITH_IMMEDIATE;
    }

    public static boolean isSend(int operation) {
        return operation == SEND || operation == SEND_WITH_IMMEDIATE;
    }

    public static boolean isAtomic(int operation) {
        return operation == COMPARE_AND_SWAP || operation == FETCH_AND_ADD;
    }

    public static boolean hasImmediate(int operation) {
        return operation == WRITE_WITH_IMMEDIATE || operation == SEND_WITH_IMMEDIATE;
    }

    /** Whether data comes back. */
    public static boolean isReadOrAtomic(int operation) {
        return operation >= READ;
    }

    /** The right that a one-sided operation needs at its target. */
    public static int requiredAccess(int operation) {
        return isWrite(operation)
                ? AccessFlags.REMOTE_WRITE
                : operation == READ ? AccessFlags.REMOTE_READ : AccessFlags.REMOTE_ATOMIC;
    }
}
