package io.verbena.cli;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import io.verbena.testing.ChildProcess;
import java.util.List;
import org.junit.jupiter.api.Test;

class InspectTest {
    @Test
    void devicesShowsShmAsTextAndAsJson() throws Exception {
        try (ChildProcess text = Cli.start("devices");
                ChildProcess json = Cli.start("devices --json")) {
            assertThat(text.awaitSuccess().output())
                    .contains("shm", "  port 1: active, shared_memory, MTU 4096, LID 0", "  NUMA node: none");
            JsonNode shm = new ObjectMapper()
                    .readTree("{\"name\":\"shm\"" + json.awaitSuccess().awaitOutput("{\"name\":\"shm\""));
            assertThat(shm.at("/ports/0/gids/0/fabric").asText()).isEqualTo("shared_memory");
            assertThat(shm.at("/limits/pieces").asInt()).isEqualTo(32);
        }
    }

    @Test
    void theDoctorTriesATransferAndPrintsTheCommandThatMendsALowLimit() throws Exception {
        try (ChildProcess doctor = ChildProcess.start(
                ChildProcess.under(List.of("sh", "-c", "ulimit -n 500 && exec \"$@\"", "-"), Cli.command("doctor")))) {
            assertThat(doctor.awaitOutput("note  open files: ")).contains("only 500", "`ulimit -n 65536`");
            assertThat(doctor.awaitOutput("ok    shm: ")).startsWith("wrote and read back 64 KiB");
        }
    }
}
