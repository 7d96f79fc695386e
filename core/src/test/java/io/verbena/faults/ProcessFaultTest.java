package io.verbena.faults;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.testing.ChildProcess;
import io.verbena.testing.ReservedPort;
import java.util.function.Predicate;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.CsvSource;

/** Real processes that echo for each other. Messaging and remote memory have such tests of their own. */
@Tag("system")
@ParameterizedClass
@CsvSource({"MULTIRAIL, shm", "MULTIRAIL, udp", "MULTIRAIL, tcp", "STREAM, shm", "STREAM, udp"})
class ProcessFaultTest {
    private record Counts(long exchanges, long breaks) {}

    private final TransportKind transport;
    private final String device;
    private final ReservedPort[] ports = {new ReservedPort(), new ReservedPort()};
    private final ChildProcess[] ends = new ChildProcess[2];

    ProcessFaultTest(TransportKind transport, String device) {
        this.transport = transport;
        this.device = device;
    }

    private void start(int end) {
        ends[end] = ChildProcess.java(
                LoadProcess.class, transport.name(), device, "" + ports[end].number(), "" + ports[1 - end].number());
    }

    @AfterEach
    void stop() {
        for (ChildProcess end : ends) end.close();
        for (ReservedPort port : ports) port.close();
    }

    private Counts countsOf(int end) throws Exception {
        ends[end].println("");
        String[] words = ends[end].awaitOutput("counts ").split(" ", -1);
        return new Counts(Long.parseLong(words[0]), Long.parseLong(words[1]));
    }

    private Counts await(int end, Predicate<Counts> condition) throws Exception {
        for (int looks = 0; looks < 600 && !condition.test(countsOf(end)); looks++) Thread.sleep(50);
        Counts counts = countsOf(end);
        assertThat(counts).as("%s", ends[end]).matches(condition);
        return counts;
    }

    /** Both ends get further right echoes, over several connections. Returns the counts of the first. */
    private Counts awaitProgress() throws Exception {
        for (int end = 0; end < 2; end++) {
            long before = countsOf(end).exchanges;
            await(end, counts -> counts.exchanges > before + 2 * EchoLoad.EXCHANGES_PER_CONNECTION);
        }
        return countsOf(0);
    }

    @Test
    void aShortPauseBreaksNothingAndALongOneOrAKillOnlyTheConnectionsOfTheTime() throws Exception {
        start(0);
        start(1);
        long breaks = awaitProgress().breaks;

        ends[1].pause();
        Thread.sleep(3000);
        ends[1].resume();
        assertThat(awaitProgress().breaks).isEqualTo(breaks);

        ends[1].pause();
        await(0, counts -> counts.breaks > breaks);
        ends[1].resume();
        long later = awaitProgress().breaks;

        ends[1].kill();
        await(0, counts -> counts.breaks > later);
        start(1);
        awaitProgress();
    }
}
