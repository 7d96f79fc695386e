package io.verbena.base;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class GidTest {
    @ParameterizedTest
    @ValueSource(
            strings = {
                "::",
                "::1",
                "1::",
                "::ffff:192.0.2.1",
                "fe80::5054:ff:fe12:3456",
                "1:0:0:2::3",
                "1::2:0:0:3:4",
                "1:0:2:3:4:5:6:7"
            })
    void itPrintsAsInetNtopDoes(String text) {
        assertThat(Gid.parse(text)).hasToString(text);
    }

    @Property
    void itSurvivesItsTextAndItsBytes(@ForAll long high, @ForAll long low) {
        Gid gid = Gid.of(high, low);
        assertThat(List.of(Gid.parse(gid.toString()), Gid.fromBytes(gid.toBytes()), Gid.of(gid.toInetAddress())))
                .containsOnly(gid);
    }
}
