package io.verbena.cli.conformance;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.cli.support.CheckResult;
import io.verbena.cli.support.DeviceSetup;
import io.verbena.transport.ContextOptions;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.concurrent.CountDownLatch;
import org.junit.jupiter.api.Test;

/** Runs steps that misbehave as a faulty device would, to show that the checks notice. */
class ConformanceChecksTest {
    private static String run(ContextOptions options, ConformanceChecks.Steps steps) throws InterruptedException {
        CheckResult result = ConformanceChecks.run(
                new ConformanceChecks.Check("check", steps), DeviceSetup.onThisHost("shm", options));
        return result.toString();
    }

    @Test
    void oneWrongBitOutsideEveryMessageFailsACheck() throws InterruptedException {
        String result = run(ContextOptions.defaults(), loopback -> {
            String shown = SendChecks.sizes(loopback);
            MemorySegment memory = loopback.responder.region.segment();
            memory.set(JAVA_BYTE, 120_000, (byte) (memory.get(JAVA_BYTE, 120_000) ^ 1));
            return shown;
        });

        assertThat(result).startsWith("FAIL  check: Byte 120000 of the responder's memory");
    }

    @Test
    void aCompletionThatNoStepExpectsFailsACheck() throws InterruptedException {
        String result = run(ContextOptions.defaults(), loopback -> {
            Loopback.Connection rc = loopback.connect();
            SendChecks.postReceive(loopback, rc.responder());
            SendChecks.postSend(loopback, rc.requester(), 0);
            loopback.requester.next(SendChecks.REQUEST);
            return "";
        });

        assertThat(result).startsWith("FAIL  check: The responder expected no completion");
    }

    @Test
    void aCheckThatHangsFailsAtItsDeadline() throws InterruptedException {
        ContextOptions impatient =
                ContextOptions.builder().connectTimeout(Duration.ofMillis(100)).build();

        String result = run(impatient, _ -> {
            new CountDownLatch(1).await();
            return "";
        });

        assertThat(result).startsWith("FAIL  check: It has not ended after 0.6 s");
    }

    @Test
    void whatTheDeviceLacksIsNoFailure() throws InterruptedException {
        String result = run(ContextOptions.defaults(), _ -> {
            throw new MissingFeature("inline data");
        });

        assertThat(result).isEqualTo("lack  check: the device lacks inline data");
    }
}
