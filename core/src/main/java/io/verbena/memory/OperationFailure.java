package io.verbena.memory;

import io.verbena.base.RdmaException;
import io.verbena.base.Status;

/**
 * An operation that did not succeed. It may have taken effect, in whole or in part. Its buffers are the caller's again.
 */
public final class OperationFailure extends RdmaException {
    private static final long serialVersionUID = 1;

    /** What to do about a failure. Later releases may add members. */
    public enum Remedy {
        /** The node or the path to it has failed. Call {@link Lane#rebuild}. */
        REBUILD_LANE,

        /** The operation itself was wrong, and would fail again. It has broken the lane too. */
        FIX_PROGRAM,

        /** The operation was under way when the lane broke. An earlier failure or {@code onBroken} gives the reason. */
        FLUSHED;

        static Remedy of(Status status) {
            return switch (status) {
                case WR_FLUSH_ERR -> FLUSHED;
                case LOC_LEN_ERR, LOC_QP_OP_ERR, LOC_PROT_ERR, LOC_ACCESS_ERR, REM_INV_REQ_ERR, REM_ACCESS_ERR ->
                    FIX_PROGRAM;
                default -> REBUILD_LANE;
            };
        }
    }

    private final int node;
    private final long id;
    private final Operation operation;
    private final Status status;
    private final Remedy remedy;

    OperationFailure(int node, long id, Operation operation, Status status, Remedy remedy, String why) {
        super(
                remedy == Remedy.FIX_PROGRAM ? Kind.FAILED : Kind.DISCONNECTED,
                "The %s %d to node %d failed with %s. %s".formatted(operation.label, id, node, status, why));
        this.node = node;
        this.id = id;
        this.operation = operation;
        this.status = status;
        this.remedy = remedy;
    }

    public int node() {
        return node;
    }

    /** The id that the caller gave the operation. */
    public long id() {
        return id;
    }

    public Operation operation() {
        return operation;
    }

    public Status status() {
        return status;
    }

    public Remedy remedy() {
        return remedy;
    }

    /** Whether the lane was already broken when it accepted the operation. Only such a flush asks for a rebuild. */
    boolean wasNeverSent() {
        return status == Status.WR_FLUSH_ERR && remedy == Remedy.REBUILD_LANE;
    }
}
