package io.verbena.stream;

import java.util.ArrayList;
import java.util.List;

/** The few TCP streams that were busy last. Polling them saves the way through the thread that watches all others. */
final class BusyPolledSockets {
    private static final int MAX_SOCKETS = 4;

    /** After this many polls in vain they are left to that thread, and a poll makes no system call again. */
    private static final int MAX_IDLE_POLLS = 4096;

    private final List<TcpDataPath> carriers = new ArrayList<>();
    private int idlePolls;

    void add(TcpDataPath carrier) {
        idlePolls = 0;
        if (carriers.contains(carrier)) return;
        if (carriers.size() == MAX_SOCKETS) carriers.removeFirst().watch();
        carriers.add(carrier);
    }

    void remove(TcpDataPath carrier) {
        carriers.remove(carrier);
    }

    int poll() {
        if (carriers.isEmpty()) return 0;
        int work = 0;
        // Backwards, because a carrier may remove itself.
        for (int i = carriers.size() - 1; i >= 0; i--) {
            if (carriers.get(i).poll()) work++;
        }
        idlePolls = work > 0 ? 0 : idlePolls + 1;
        if (idlePolls >= MAX_IDLE_POLLS) rest();
        return work;
    }

    void rest() {
        while (!carriers.isEmpty()) carriers.removeLast().watch();
    }
}
