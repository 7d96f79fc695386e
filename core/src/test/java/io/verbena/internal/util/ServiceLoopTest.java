package io.verbena.internal.util;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.logging.Logger;
import org.junit.jupiter.api.Test;

class ServiceLoopTest {
    @Test
    void itOutlivesErrorsInATurnInTheLogAndInTheRecovery() {
        List<String> steps = new ArrayList<>();
        Runnable failAtFirst = () -> {
            if (steps.indexOf(steps.getLast()) == steps.size() - 1) throw new OutOfMemoryError(steps.getLast());
        };
        Logger logger = Logger.getLogger(ServiceLoopTest.class.getName());
        logger.setFilter(record -> {
            steps.add("log " + record.getThrown().getMessage());
            failAtFirst.run();
            return false;
        });

        new ServiceLoop(
                        ServiceLoopTest.class,
                        "It has failed.",
                        () -> {
                            steps.add("turn");
                            failAtFirst.run();
                            return Collections.frequency(steps, "log turn") < 2;
                        },
                        () -> {
                            steps.add("recover");
                            failAtFirst.run();
                        })
                .run();

        assertThat(steps).startsWith("turn", "log turn", "recover").containsSubsequence("recover", "recover", "turn");
        assertThat(steps).filteredOn("log turn"::equals).hasSize(2);
        logger.setFilter(null);
    }
}
