package io.verbena.stream;

import io.verbena.transport.Testbed;
import java.io.IOException;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.MethodSource;

/** The base of the suites that run on every path. After each test, every buffer must come back. */
@ParameterizedClass
@MethodSource("io.verbena.stream.Hosts#paths")
abstract class StreamContract {
    final Hosts hosts;
    final Testbed bed;

    StreamContract(String path) {
        hosts = new Hosts(path);
        bed = hosts.bed;
    }

    @AfterEach
    void everyBufferComesBack() {
        hosts.close();
    }

    Host.Pair withIdleReader() throws IOException {
        Host server = hosts.add();
        server.readsAtOnce = false;
        return hosts.add().connect(server);
    }
}
