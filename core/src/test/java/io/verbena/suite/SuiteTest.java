package io.verbena.suite;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.verbena.testing.ChildProcess;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledIfSystemProperty;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The check of a suite must itself fail whenever a test did not run or did not pass. */
class SuiteTest {
    /** A system property says how its second case goes wrong. Outside a suite it is switched off. */
    @EnabledIfSystemProperty(named = "fault", matches = ".*")
    static final class Sample {
        @ParameterizedTest
        @ValueSource(ints = {1, 2})
        void aCase(int number) {
            String fault = number == 2 ? System.getProperty("fault") : "none";
            assumeTrue(!fault.equals("abort"));
            assertThat(fault).isNotEqualTo("fail");
            if (fault.equals("exit")) System.exit(0);
        }
    }

    private static Suite sample(String name, String... properties) {
        return new Suite(name, List.of(properties), List.of(Sample.class));
    }

    @Test
    void aSuitePassesOnlyIfEveryCaseOfEveryMethodHasPassed() throws InterruptedException {
        Suite sound = sample("sound", "fault=none");
        Suite skipped = sample("skipped");
        Suite aborted = sample("aborted", "fault=abort");
        Suite failed = sample("failed", "fault=fail");
        Suite cutShort = sample("cut short", "fault=exit");
        Suite larger = new Suite("sound", List.of(), List.of(Sample.class, SuiteTest.class));

        try (ChildProcess runner =
                ChildProcess.start(Suite.command(List.of(sound, skipped, aborted, failed, cutShort)))) {
            runner.awaitSuccess();

            sound.assertPassedIn(runner);
            for (Suite suite : List.of(skipped, aborted, failed))
                assertThatThrownBy(() -> suite.assertPassedIn(runner)).hasMessageContaining("did not pass");
            assertThatThrownBy(() -> cutShort.assertPassedIn(runner)).hasMessageContaining("to end with");
            assertThatThrownBy(() -> larger.assertPassedIn(runner)).hasMessageContaining("the test methods that ran");
        }
    }
}
