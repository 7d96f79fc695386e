package io.verbena.stream;

import io.verbena.transport.Testbed;
import java.io.IOException;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.MethodSource;

/** The base of the suites that run on every path. After each test, every buffer must come back. */
@ParameterizedClass
@MethodSource("io.verbena.stream.PolledHosts#paths")
abstract class StreamContract {
    final PolledHosts hosts;
    final Testbed bed;

    StreamContract(String path) {
        hosts = new PolledHosts(path);
        bed = hosts.bed;
    }

    @AfterEach
    void everyBufferComesBack() {
        hosts.close();
    }

    PolledHost.Pair withIdleReader() throws IOException {
        PolledHost server = hosts.add();
        server.readsAtOnce = false;
        return hosts.add().connect(server);
    }
}
