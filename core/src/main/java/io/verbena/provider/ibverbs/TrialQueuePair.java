package io.verbena.provider.ibverbs;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.verbena.base.QueuePairAttributes;
import io.verbena.base.QueuePairState;
import io.verbena.base.QueuePairType;
import io.verbena.base.QueueSizes;
import io.verbena.internal.linux.SystemCallException;
import io.verbena.provider.ibverbs.StructLayouts.QpAttributes;
import io.verbena.provider.ibverbs.StructLayouts.QpInit;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.function.Consumer;

/** The smallest queue pair, with a domain and a completion queue of its own, for finding out what a driver does. */
final class TrialQueuePair implements AutoCloseable {
    private static final QueueSizes SIZES = QueueSizes.of(1, 1, 1, 1, 0);

    private final MemorySegment attributes = Arena.ofAuto().allocate(QpAttributes.SIZE, 8);
    private final MemorySegment init = Arena.ofAuto().allocate(QpInit.SIZE, 8);
    private final LibIbverbs library;
    private final long context;
    private long domain;
    private long completions;
    private long pair;

    /** Throws {@link SystemCallException} if the driver refuses. */
    TrialQueuePair(LibIbverbs library, long context, QueuePairType type) {
        this.library = library;
        this.context = context;
        try {
            domain = library.create("ibv_alloc_pd", context, 0, 0, 0);
            completions = library.create("ibv_create_cq", context, 2, 0, 0);
            IbverbsQueuePair.writeInitAttributes(init, type, SIZES, 0);
            init.set(JAVA_LONG, QpInit.SEND_CQ, completions);
            init.set(JAVA_LONG, QpInit.RECEIVE_CQ, completions);
            pair = library.create("ibv_create_qp", domain, init.address(), 0, 0);
        } catch (SystemCallException failure) {
            close();
            throw failure;
        }
    }

    /** Returns whether the driver makes such a pair and takes the steps. It ignores errno, which some drivers leave unset. */
    static boolean works(LibIbverbs library, long context, QueuePairType type, Consumer<TrialQueuePair> steps) {
        try (var trial = new TrialQueuePair(library, context, type)) {
            steps.accept(trial);
            return true;
        } catch (SystemCallException _) {
            return false;
        }
    }

    /** Throws {@link SystemCallException} if the driver refuses. */
    void modify(QueuePairState target, QueuePairAttributes.Builder changes) {
        QueuePairAttributes values = changes.build();
        AttributeCodec.write(target, values, attributes.fill((byte) 0));
        library.run("ibv_modify_qp", pair, attributes.address(), AttributeCodec.maskOf(values.names()), 0);
    }

    boolean canQuery() {
        try {
            library.run("ibv_query_qp", pair, attributes.address(), AttributeCodec.STATE_BIT, init.address());
            return true;
        } catch (SystemCallException _) {
            return false;
        }
    }

    boolean canMakeWindow() {
        try {
            IbverbsDomain.freeWindow(context, IbverbsDomain.allocateWindow(context, domain));
            return true;
        } catch (SystemCallException failure) {
            return IbverbsErrors.isShortage(failure);
        }
    }

    @Override
    public void close() {
        if (pair != 0) library.destroy("ibv_destroy_qp", pair);
        if (completions != 0) library.destroy("ibv_destroy_cq", completions);
        if (domain != 0) library.destroy("ibv_dealloc_pd", domain);
    }
}
