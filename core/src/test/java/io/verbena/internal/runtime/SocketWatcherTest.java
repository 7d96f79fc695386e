package io.verbena.internal.runtime;

import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.internal.util.SocketSelector;
import java.nio.ByteBuffer;
import java.nio.channels.Pipe;
import java.nio.channels.SelectionKey;
import java.util.concurrent.CountDownLatch;
import org.junit.jupiter.api.Test;

class SocketWatcherTest {
    @Test
    void aReportThatAnErrorSwallowedIsMadeAgain() throws Exception {
        var watcher = new SocketWatcher();
        Pipe pipe = Pipe.open();
        try (var sink = pipe.sink();
                var source = pipe.source()) {
            var reports = new CountDownLatch(2);
            SocketSelector.Watch watch = watcher.watch(source);
            watch.onReady = () -> {
                reports.countDown();
                if (reports.getCount() > 0) throw new OutOfMemoryError("passing");
            };
            watch.await(SelectionKey.OP_READ);

            sink.write(ByteBuffer.allocate(1));

            assertThat(reports.await(60, SECONDS)).isTrue();
        } finally {
            watcher.close();
        }
    }
}
