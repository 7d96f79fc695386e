package io.verbena.stream;

import java.util.ArrayList;
import java.util.List;

/** The few TCP streams that were busy last. Polling them saves the way through the thread that watches all others. */
final class BusyPolledSockets {
    private static final int MAX_SOCKETS = 4;

    /** After this many polls in vain they are left to that thread, and a poll makes no system call again. */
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
        // Backwards, because a carrier may remove itself.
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
