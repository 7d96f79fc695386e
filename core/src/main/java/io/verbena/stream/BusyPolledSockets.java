package io.verbena.stream;

import java.util.ArrayList;
import java.util.List;

/**
 * The few TCP streams that were busy last. The endpoint polls them directly, which is quicker than waiting for the
 * selector thread that watches all other sockets.
 */
final class BusyPolledSockets {
    private static final int MAX_SOCKETS = 4;

    /** After this many idle polls the sockets go back to the selector thread, so that a poll makes no system call. */
    private static final int MAX_IDLE_POLLS = 4096;

    private final List<TcpDataPath> dataPaths = new ArrayList<>();
    private int idlePolls;

    void add(TcpDataPath dataPath) {
        idlePolls = 0;
        if (dataPaths.contains(dataPath)) return;
        if (dataPaths.size() == MAX_SOCKETS) dataPaths.removeFirst().watch();
        dataPaths.add(dataPath);
    }

    void remove(TcpDataPath dataPath) {
        dataPaths.remove(dataPath);
    }

    int poll() {
        if (dataPaths.isEmpty()) return 0;
        int work = 0;
        // The loop runs backwards, because a data path may remove itself.
        for (int i = dataPaths.size() - 1; i >= 0; i--) {
            if (dataPaths.get(i).poll()) work++;
        }
        idlePolls = work > 0 ? 0 : idlePolls + 1;
        if (idlePolls >= MAX_IDLE_POLLS) stopPolling();
        return work;
    }

    void stopPolling() {
        while (!dataPaths.isEmpty()) dataPaths.removeLast().watch();
    }
}
