package io.verbena.spi;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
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
                            return false;
                        },
                        () -> {
                            steps.add("recover");
                            failAtFirst.run();
                        })
                .run();

        assertThat(steps).containsExactly("turn", "log turn", "recover", "log turn", "recover", "turn");
        logger.setFilter(null);
    }
}
