package io.verbena.provider.tcp;

import io.verbena.internal.util.ObjectPool;
import io.verbena.provider.spi.WorkOpcodes;
import java.util.ArrayDeque;
import java.util.Queue;
import org.jspecify.annotations.Nullable;

/** The READs and atomics that a responder has accepted and has yet to answer, oldest first. */
final class PendingResponses {
    static final class Response {
        /** The number of the peer's request. */
        long request;

        boolean isAtomic;
        long oldValue;
        long address;
        int key;
        long length;
    }

    private final Queue<Response> pending = new ArrayDeque<>(1);
    private final ObjectPool<Response> idle = new ObjectPool<>(Response::new, Integer.MAX_VALUE);

    int size() {
        return pending.size();
    }

    @Nullable
    Response oldest() {
        return pending.peek();
    }

    void add(long request, FrameHeader header, long oldValue) {
        Response response = idle.take();
        response.request = request;
        response.isAtomic = header.opcode != WorkOpcodes.READ;
        response.oldValue = oldValue;
        response.address = header.address;
        response.key = header.key;
        response.length = header.length;
        pending.add(response);
    }

    void removeOldest() {
        idle.put(pending.remove());
    }
}
