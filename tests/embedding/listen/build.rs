fn main() -> tazzina_tools::Result<()> {
    tazzina_tools::Build::new()
        .model("words.tflite")
        .prep("prep.toml")
        .labels("labels.txt")
        .calibrate("words")
        .embed("words")?;
    Ok(())
}
