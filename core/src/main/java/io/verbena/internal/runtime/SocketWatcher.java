package io.verbena.internal.runtime;

import io.verbena.internal.util.ServiceLoop;
import io.verbena.internal.util.SocketSelector;
import io.verbena.internal.util.Threads;
import java.io.IOException;
import java.nio.channels.SelectableChannel;

/** A thread that waits on sockets, so that a loop that polls for messages need make no system call for them. */
final class SocketWatcher {
    private final SocketSelector selector = new SocketSelector();
    private final Thread thread = Thread.ofPlatform()
            .daemon()
            .name("verbena-sockets")
            .unstarted(new ServiceLoop(
                    SocketWatcher.class,
                    "Waiting for sockets has failed, and goes on.",
                    () -> selector.select(Long.MAX_VALUE),
                    selector::reportAll));

    SocketWatcher() throws IOException {
        thread.start();
    }

    SocketSelector.Watch watch(SelectableChannel socket) throws IOException {
        return selector.watch(socket);
    }

    void close() {
        selector.close();
        Threads.awaitEnd(thread);
    }
}
