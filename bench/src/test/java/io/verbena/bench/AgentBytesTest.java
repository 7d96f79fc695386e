package io.verbena.bench;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

final class AgentBytesTest {
    @ParameterizedTest(name = "{0}")
    @CsvSource(textBlock = """
            both ends upgraded,                true,  true,  0,    2000, true
            both ends with a new connection,   true,  true,  20,   2000, true
            both ends partly on TCP,           true,  true,  500,  1500, false
            both ends never upgraded,          true,  true,  2000, 0,    false
            both ends past the agent,          true,  true,  0,    10,   false
            one end on TCP,                    true,  false, 2000, 0,    true
            one end upgraded,                  true,  false, 2000, 1,    false
            one end past the agent,            true,  false, 10,   0,    false
            no agent,                          false, true,  0,    0,    true
            an agent where none should be,     false, false, 2000, 0,    false
            """)
    void aRunCountsOnlyIfItsBytesTookTheIntendedPath(
            String situation, boolean hasAgent, boolean peerHasAgent, long tcp, long upgraded, boolean counts) {
        assertThat(new AgentBytes(tcp, upgraded).isExpected(hasAgent, peerHasAgent, /* payloadBytes= */ 1000))
                .as(situation)
                .isEqualTo(counts);
    }
}
