@EXAMPLE@
void setup() {
    Serial.begin(115200);
}

void loop() {
    Serial.println(example());
    delay(1000);
}
